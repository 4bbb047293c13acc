labeled: table.csv
target: kind
drop: value
backend: local
params: {max_iter: 1}
evaluate: {folds: 2, labeled_fraction: 0.4, methods: [assemble, auto, class-tree, co-em, co-forest, co-testing, co-training, cobc, cotrain-of-trees, decorate, democratic, diverse-linear, em, graph, multi-view-forest, oltv, qbc, s3vm, self-training, semiboost, tree-of-cotrains, tri-class-co-training, tri-training]}
