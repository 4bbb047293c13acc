version: 1
labeled: ../notes.csv
target: kind
task: classification
method: em
seed: 0
backend: local
out: ../em-fit
