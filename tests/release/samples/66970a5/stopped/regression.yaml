labeled: table.csv
target: value
drop: kind
backend: local
params: {max_iter: 1}
evaluate: {folds: 2, labeled_fraction: 0.4, methods: [auto, cobcreg, coreg, qbc]}
