# A search over three methods and their own parameters. `python jobs/demo.py` writes the data.
#   raysl sweep jobs/digits-sweep.yaml
#   raysl sweep jobs/digits-sweep.yaml --trials 80 --resume
labeled: ../runs/digits/labeled.csv
unlabeled: ../runs/digits/pool.parquet
test: ../runs/digits/test.csv
target: digit
id: id
method: cobc # its defaults are what the best trial is compared with
out: ../runs/digits-sweep
evaluate: {folds: 5}
sweep:
  trials: 40
  parallel: 4
  space:
    method:
      cobc:
        estimator: [knn, lda, svm]
        n_estimators: {low: 4, high: 20}
        max_features: {low: 0.3, high: 0.9}
        growth: {low: 10, high: 100, log: true}
      self-training: # nothing here means the method's default space
      tri-training:
