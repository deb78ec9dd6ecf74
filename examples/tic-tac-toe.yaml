# Self-play: a 135M model learns tic-tac-toe from games against itself, on two CPU cores.
name: tic-tac-toe
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: tic-tac-toe
opponent: {name: self, train_seats: all}
# Random moves teach the format and no strategy, so whatever skill comes later is self-play's.
warm_start: {episodes: 256, batch_size: 4, learning_rate: 1.0e-3, script: random}
training:
  steps: 48
  groups_per_step: 1
  num_generations: 32
  # Low, so that play stays varied. Against one fixed line, a model learns only to beat that line.
  learning_rate: 7.0e-5
  keep_every: 24
sampling: {max_tokens_per_turn: 6}
rewards: {invalid: -0.5, cut_off: -0.3}
evaluation: {every: 8, episodes: 400, opponent: random, temperature: 0}
