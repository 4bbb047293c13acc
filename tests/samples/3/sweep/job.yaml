version: 1
labeled: ../partly.csv
target: kind
drop:
- value
method: cobc
params:
  n_estimators: 3
  max_iter: 2
seed: 0
backend: local
out: ../sweep
evaluate:
  folds: 2
sweep:
  trials: 2
  parallel: 1
  space:
    max_features:
      low: 0.4
      high: 0.9
