# The demo: the default method on scikit-learn's digits, with a tenth of the training rows labeled.
# `python jobs/demo.py` writes the data. Paths are relative to this file.
labeled: ../runs/digits/labeled.csv
unlabeled: ../runs/digits/pool.parquet
test: ../runs/digits/test.csv
target: digit
id: id
seed: 0
out: ../runs/demo
