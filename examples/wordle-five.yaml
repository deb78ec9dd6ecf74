# Five-letter Wordle on held-out secrets, on two CPU cores. The model learns to spend five guesses
# on trying letters, and to spell a word that it has never been asked for from the letters it found.
name: wordle-five
model: HuggingFaceTB/SmolLM2-135M-Instruct
game: {id: wordle, options: {spelled: true}}
warm_start: {script: probing, episodes: 1600, batch_size: 8, learning_rate: 1.0e-3}
training:
  steps: 24
  groups_per_step: 5
  num_generations: 8
  learning_rate: 1.0e-4
sampling: {max_tokens_per_turn: 8}
# Only wins pay. Otherwise a safe, wrong word would beat a try that may be no word.
rewards: {score: 0, invalid: 0, forfeit: 0}
evaluation: {every: 24, episodes: 290, temperature: 0}
