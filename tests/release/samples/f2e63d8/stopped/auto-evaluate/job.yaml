version: 1
labeled: ../notes.csv
target: kind
method: auto
params:
  n_estimators: 3
seed: 0
backend: local
out: ../auto-evaluate
evaluate:
  folds: 2
