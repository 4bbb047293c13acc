site_name: raysl
site_description: Semi-supervised learning with committees, on Ray
site_dir: build/site
exclude_docs: results.json
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            force_inspection: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_", "!^set_.*_request$"]
nav:
  - Start: index.md
  - A model from a pool:
      - command-line.md
      - plan.md
      - python.md
      - Methods:
          - methods/README.md
          - methods/auto.md
          - methods/whole-pool.md
          - methods/cobc.md
          - methods/cobcreg.md
          - members.md
      - Your data:
          - data.md
          - text-and-images.md
          - tags.md
          - pools.md
      - Getting labels:
          - labeling.md
          - weak-labels.md
          - active-learning.md
      - serving.md
      - runs.md
      - reports.md
      - pitfalls.md
  - A cluster:
      - clusters.md
      - cache.md
      - ecosystem.md
  - A campaign:
      - sweep.md
      - evaluate.md
      - validation.md
  - Benchmarks:
      - benchmarks/README.md
      - benchmarks/whole-pool.md
      - benchmarks/promises.md
      - benchmarks/auto.md
      - benchmarks/graphs.md
      - benchmarks/predicting.md
      - benchmarks/labeling.md
      - benchmarks/weak-labels.md
      - benchmarks/tags.md
      - benchmarks/scale.md
      - benchmarks/scan.md
      - benchmarks/csv.md
      - benchmarks/sweep.md
      - benchmarks/pool-sizes.md
      - benchmarks/cobcreg.md
      - benchmarks/peers.md
  - For researchers:
      - Other methods:
          - methods/family.md
          - methods/views.md
          - methods/class-trees.md
          - methods/tri-class.md
          - pruning.md
      - The thesis:
          - thesis/README.md
          - thesis/cobc.md
          - thesis/cobcreg.md
          - thesis/family.md
          - thesis/further-tables.md
          - thesis/class-trees.md
          - thesis/tri-class.md
          - thesis/pruning.md
      - extending.md
  - Reference:
      - reference.md
      - formats.md
      - architecture.md
  - Changelog: changelog.md
