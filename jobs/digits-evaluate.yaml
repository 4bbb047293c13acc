# Four methods on the same folds of the digits. `python jobs/demo.py` writes the data.
#   raysl evaluate jobs/digits-evaluate.yaml
labeled: ../runs/digits/labeled.csv
unlabeled: ../runs/digits/pool.parquet
target: digit
id: id
out: ../runs/digits-evaluate
evaluate:
  folds: 5
  repeats: 2
  metrics: [f1_macro]
  methods:
    - cobc
    - {method: cobc, name: cobc-trees, params: {estimator: tree}}
    - self-training
    - tri-training
