version: 1
labeled: ../table.csv
target: value
drop:
- kind
method: auto
params:
  max_iter: 1
seed: 0
backend: local
out: ../regression
evaluate:
  folds: 2
  labeled_fraction: 0.4
  methods:
  - auto
  - cobcreg
  - coreg
  - graph
  - qbc
