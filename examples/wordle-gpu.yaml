# Wordle on Qwen3-1.7B, for one GPU. NOT YET RUN: these settings are a starting point, not tuned.
name: wordle-gpu
model: Qwen/Qwen3-1.7B
game: wordle
# Without a warm start the model almost never wins, which leaves little to learn from.
warm_start: {episodes: 4096, batch_size: 32, learning_rate: 2.0e-4}
training:
  steps: 300
  groups_per_step: 16
  num_generations: 8
  learning_rate: 2.0e-5
  lora: {rank: 32, alpha: 32}
  token_budget: 8192
sampling: {max_tokens_per_turn: 16}
rewards: {contradicts: -0.3, cut_off: -0.1, forfeit: -0.5}
evaluation: {every: 20, episodes: 290}    # each held-out secret once
vllm: {max_model_len: 1024}
