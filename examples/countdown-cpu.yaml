# Countdown on two CPU cores, at a setting within reach of a 135M model: two numbers and a small
# target. Most problems come down to subtracting the right way round.
name: countdown-cpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
game:
  id: countdown
  options: {num_count: 2, max_number: 99, max_target: 30, difficulty: easy, use_all_numbers: true}
warm_start: {episodes: 64, batch_size: 4}
training:
  steps: 14
  groups_per_step: 8
  num_generations: 6
  learning_rate: 1.0e-4
  token_budget: 768
  max_tied_groups: 48
sampling: {max_tokens_per_turn: 20}
rewards: {cut_off: -0.3}
evaluation: {every: 14, episodes: 128}
