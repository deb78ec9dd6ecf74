# Wordle on two CPU cores. A 135M model learns to play valid words here, not yet to win.
name: wordle-cpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: wordle
# The model can't count letters. Several passes over a few games give it a stock of valid words.
warm_start: {episodes: 16, script: random, epochs: 6, batch_size: 2, learning_rate: 1.0e-3}
training:
  steps: 20
  groups_per_step: 2
  num_generations: 8
  learning_rate: 2.0e-4
  token_budget: 768
sampling: {max_tokens_per_turn: 8}
# Wins are too rare to learn from, so valid words and partial credit carry the reward.
rewards: {score: 1.0, invalid: -1.0, cut_off: -0.3}
evaluation: {every: 20, episodes: 96}
