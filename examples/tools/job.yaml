# A 135M model learns to call two tools in turn, on two CPU cores. docs/how-to/tools.md explains it.
name: refunds
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: {file: refunds.py}
warm_start: {episodes: 24, batch_size: 2, learning_rate: 5.0e-4}
training:
  steps: 8
  groups_per_step: 3
  num_generations: 6
  learning_rate: 2.0e-4
  token_budget: 768
  max_tied_groups: 24
sampling: {max_tokens_per_turn: 40, max_turns: 3}
evaluation: {every: 8, episodes: 48}
