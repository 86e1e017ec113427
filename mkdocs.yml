site_name: objadapt
site_description: Learn loss weights from A/B answers, and related tasks together.
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            allow_inspection: false
            inherited_members: true
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            filters: ["!^_"]
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: "*.py"
nav:
  - First steps: index.md
  - Which model?: which-model.md
  - Learning weights:
      - Tuning your own loop: tuning.md
      - Trade-offs and judges: tradeoffs.md
      - The raters' page: page.md
      - Studies: studies.md
      - Searching an estimator: search.md
      - Samplers and domains: samplers.md
  - Models:
      - Tables: tables.md
      - Multi-label: multilabel.md
      - Boosting: boosting.md
      - Related tasks: multitask.md
  - Tools:
      - Command line: cli.md
      - Files: files.md
      - Saving: saving.md
      - Measures: measures.md
      - Plots: plots.md
      - Drop-in speed-ups: speedups.md
  - Evidence:
      - Benchmarks: benchmarks.md
      - Tuning real runs: real-runs.md
      - The paper's experiments: paper.md
      - Where we depart from the sources: departures.md
      - Limits: limits.md
  - Reference: reference.md
  - Developing: developing.md
