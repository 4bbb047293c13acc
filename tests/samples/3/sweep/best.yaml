version: 1
labeled: ../partly.csv
target: kind
drop:
- value
task: classification
method: cobc
params:
  n_estimators: 3
  max_iter: 2
seed: 0
backend: local
