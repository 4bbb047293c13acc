version: 1
labeled: ../partly.csv
unlabeled:
- ../first.parquet
- ../second.csv
target: kind
drop:
- value
method: cobc
params:
  n_estimators: 3
  max_iter: 3
seed: 0
backend: local
out: ../evaluate
evaluate:
  folds: 2
sweep:
  trials: 3
  parallel: 1
  space:
    max_features:
      low: 0.3
      high: 0.9
