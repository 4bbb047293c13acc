# A grid over a pool of 10 million rows on disk. Every round scans all of it, so the folds run one
# at a time and each spreads its scans over the cluster.
#   python jobs/benchmarks/generate.py runs/generated --rows 10_000_000
#   raysl sweep jobs/large-pool-sweep.yaml
labeled: ../runs/generated/labeled.parquet
unlabeled: ../runs/generated/pool-10000000
test: ../runs/generated/test.parquet
target: label
id: id
drop: value
method: cobc
params: {estimator: lda, n_estimators: 3, max_iter: 1, pool_size: all}
backend: ray
out: ../runs/large-pool-sweep
evaluate: {folds: 2}
sweep:
  sampler: grid
  space:
    max_features: [0.5, 0.8]
    growth: [20, 200]
