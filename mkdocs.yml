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
  - Your data:
      - data.md
      - text-and-images.md
      - pools.md
  - Running:
      - command-line.md
      - python.md
      - runs.md
      - cache.md
      - reports.md
      - clusters.md
      - ecosystem.md
  - Choosing and checking:
      - validation.md
      - evaluate.md
      - sweep.md
      - labeling.md
      - active-learning.md
      - pitfalls.md
  - Methods:
      - methods/README.md
      - methods/auto.md
      - methods/whole-pool.md
      - methods/cobc.md
      - methods/cobcreg.md
      - methods/family.md
      - methods/views.md
      - methods/class-trees.md
      - methods/tri-class.md
      - members.md
      - pruning.md
      - extending.md
  - Benchmarks:
      - benchmarks/README.md
      - benchmarks/whole-pool.md
      - benchmarks/graphs.md
      - benchmarks/predicting.md
      - benchmarks/labeling.md
      - benchmarks/auto.md
      - benchmarks/peers.md
      - benchmarks/cobcreg.md
      - benchmarks/scale.md
      - benchmarks/scan.md
      - benchmarks/pool-sizes.md
      - benchmarks/sweep.md
      - benchmarks/csv.md
  - The thesis:
      - thesis/README.md
      - thesis/cobc.md
      - thesis/cobcreg.md
      - thesis/family.md
      - thesis/further-tables.md
      - thesis/class-trees.md
      - thesis/tri-class.md
      - thesis/pruning.md
  - Reference:
      - reference.md
      - formats.md
      - architecture.md
  - Changelog: changelog.md
