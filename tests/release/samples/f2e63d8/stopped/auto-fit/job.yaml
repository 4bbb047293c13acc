version: 1
labeled: ../notes.csv
target: kind
task: classification
method: auto
params:
  n_estimators: 3
seed: 0
backend: local
out: ../auto-fit
