# Countdown on two CPU cores, at a setting within reach of a 135M model: add or subtract.
name: countdown-cpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
game:
  id: countdown
  options: {num_count: 2, max_number: 50, difficulty: easy, use_all_numbers: true}
warm_start: {episodes: 256, learning_rate: 5.0e-4}
training:
  steps: 16
  groups_per_step: 8
  num_generations: 8
  learning_rate: 5.0e-5
  token_budget: 768
sampling: {max_tokens_per_turn: 20}
rewards: {cut_off: -0.3}
evaluation: {every: 16, episodes: 192}
