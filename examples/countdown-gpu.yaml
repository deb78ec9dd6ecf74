# Countdown on Qwen3-1.7B, for one GPU. NOT YET RUN: these settings are a starting point, not tuned.
name: countdown-gpu
model: Qwen/Qwen3-1.7B
game: {id: countdown, options: {num_count: 4, max_number: 100, max_target: 1000}}
# No warm start: the solver gives bare answers, and the model needs to search before it answers.
training:
  steps: 200
  groups_per_step: 16
  num_generations: 8
  learning_rate: 1.0e-5
  lora: {rank: 32, alpha: 32}
  token_budget: 8192
sampling:
  prompt: Try combinations step by step, then give one answer.
  max_tokens_per_turn: 768
rewards: {cut_off: -0.1}
evaluation: {every: 20, episodes: 512}
vllm: {max_model_len: 2048}
