# Wordle on two CPU cores. A 135M model learns to play valid words here, not yet to win.
name: wordle-cpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: wordle
warm_start: {episodes: 96, batch_size: 4}
training:
  steps: 16
  groups_per_step: 2
  num_generations: 8
  learning_rate: 2.0e-4
  token_budget: 768
sampling: {max_tokens_per_turn: 8}
# Wins are too rare to learn from, so valid words and partial credit carry the reward.
rewards: {score: 1.0, invalid: -1.0, cut_off: -0.3}
evaluation: {every: 16, episodes: 96}
