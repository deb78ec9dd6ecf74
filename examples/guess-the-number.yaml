# `make demo`: a 135M model learns to search for a number, in minutes on two CPU cores.
name: guess-the-number
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: guess-the-number
warm_start: {episodes: 80, batch_size: 4}
training:
  steps: 24
  groups_per_step: 4
  num_generations: 4
  learning_rate: 2.0e-4
  token_budget: 768
sampling: {max_tokens_per_turn: 8}
# On top of the defaults: guesses that ignore a hint cost, and so do replies that run on.
rewards: {contradicts: -0.5, cut_off: -0.3}
evaluation: {every: 12, episodes: 128}
