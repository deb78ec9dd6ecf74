# Wordle on two CPU cores, eased until a 135M model can win: three letters, each a token of its own.
name: wordle-cpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: {id: wordle, options: {word_length: 3, spelled: true}}
warm_start: {episodes: 2400, batch_size: 6, learning_rate: 1.0e-3}
training:
  steps: 30
  groups_per_step: 4
  num_generations: 8
  learning_rate: 1.0e-4
  token_budget: 1280
sampling: {max_tokens_per_turn: 8}
# Wins are few at first, so guesses that heed the feedback are rewarded too.
rewards: {contradicts: -1.0, invalid: -1.0, cut_off: -0.3}
evaluation: {every: 15, episodes: 160}
