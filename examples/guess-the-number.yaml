# `make demo`: a 135M model learns to search for a number, in minutes on two CPU cores.
name: guess-the-number
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: guess-the-number
warm_start: {episodes: 80}
training:
  steps: 24
  groups_per_step: 4
  num_generations: 4
  learning_rate: 3.0e-4
  token_budget: 1024
sampling: {max_tokens_per_turn: 8}
evaluation: {every: 12, episodes: 128}
