# The recipe of TRL's OpenEnv Wordle script, for one GPU. See docs/how-to/migrating-from-trl.md.
name: wordle-trl
model: Qwen/Qwen3-1.7B
game: wordle
training:
  lora: null
  num_generations: 4
  gradient_accumulation_steps: 64   # episodes in a step, so groups_per_step is 16
  dataset_size: 1000                # groups, so steps is 62
  num_epochs: 1
  learning_rate: 1.0e-6
  # These three are what TRL's GRPOTrainer does when the script doesn't say.
  schedule: linear
  max_staleness: 0
  gradient_checkpointing: true
sampling:
  moves: tool_calls
  chat_template_kwargs: {enable_thinking: false}
  max_tokens_per_episode: 1024
  max_tokens_per_turn: 1024
vllm: {mode: colocate, max_model_len: 4096}
