# The manual as a site. `make docs` builds it into site/, and `mkdocs serve` shows it.
site_name: Scrimmage
site_description: Train language models by reinforcement learning, on your datasets and on text games.

theme:
  name: material
  font: false # the theme would fetch its fonts from Google
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css:
  - site.css

plugins:
  - search:
      # Also at punctuation, so that `keep_every` finds `training.keep_every`.
      separator: '[\s\-,:;=\[\](){}"`/]+|\.(?!\d)'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that a link that is checked here works there too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

hooks:
  - scripts/root_links.py

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first-run.md
      - tutorials/own-dataset.md
      - tutorials/own-game.md
      - tutorials/self-play.md
      - tutorials/cluster.md
  - How-to guides:
      - Bring a task:
          - how-to/datasets.md
          - how-to/own-games.md
          - how-to/tools.md
          - how-to/openenv.md
      - Train:
          - how-to/doctor.md
          - how-to/warm-start.md
          - how-to/curriculum.md
          - how-to/self-play.md
          - how-to/thinking.md
          - how-to/full-weights.md
          - how-to/several-gpus.md
          - how-to/migrating-from-trl.md
      - Follow and compare jobs:
          - how-to/dashboard.md
          - how-to/evaluate.md
          - how-to/sweeps.md
          - how-to/reporting.md
      - Use the result:
          - how-to/weights.md
          - how-to/chat.md
          - how-to/export.md
      - Operate:
          - how-to/service.md
          - how-to/compose.md
          - how-to/kubernetes.md
          - how-to/images.md
          - how-to/storage.md
          - how-to/monitoring.md
  - Reference:
      - reference/glossary.md
      - reference/cli.md
      - Jobs:
          - reference/jobs.md
          - reference/job-reference.md
          - reference/evaluation-jobs.md
          - reference/losses.md
          - reference/models.md
          - reference/diagnosis.md
      - Tasks:
          - reference/datasets.md
          - reference/graders.md
          - reference/games.md
          - reference/textarena.md
          - reference/textarena-corrections.md
          - reference/game-class.md
          - reference/tool-calls.md
          - reference/openenv.md
      - The service:
          - reference/service.md
          - reference/dashboard.md
          - reference/chat-api.md
          - reference/files.md
          - reference/env.md
          - reference/samplers.md
          - reference/chart.md
          - reference/metrics.md
  - Explanation:
      - explanation/grpo.md
      - explanation/training.md
      - explanation/evaluation.md
      - explanation/architecture.md
      - explanation/own-code.md
      - explanation/storage.md
      - explanation/failures.md
      - explanation/results.md
      - explanation/performance.md
      - explanation/tested.md
