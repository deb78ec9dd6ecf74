# TextArena's own Wordle, on two CPU cores. It has 156 secrets and holds none out, so the model wins
# by remembering which of them fits each feedback.
name: wordle-v0
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: Wordle-v0
warm_start: {script: solver, episodes: 5400, batch_size: 12, learning_rate: 1.5e-3}
training:
  steps: 12
  groups_per_step: 5
  num_generations: 6
  learning_rate: 1.0e-4
  lora: {rank: 32, alpha: 64}
  puzzle_sampling: adaptive
  max_tied_groups: 48
sampling: {max_tokens_per_turn: 6}
evaluation: {every: 12, episodes: 300, temperature: 0}
