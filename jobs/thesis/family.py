"""Self-training and Co-Forest on the UCI Multiple Features digits, beside Tables 9.1 and 9.3.

    python jobs/thesis/family.py --data FOLDER [--runs 4]

The splits are those of cobc.py. Self-training labels as many rows as CoBC does (9.4.2.2), and
Co-Forest has CoBC's ten subspace members, bagged, with a threshold of 0.75 (9.4.2.4).
"""

import argparse
from functools import partial
from pathlib import Path

from cobc import POOL_SIZES, VIEWS, mean_error, splits

import raysl

# Test error in percent before and after the pool, by member and method.
THESIS = {
    ("knn", "self-training"): [(7.01, 5.66), (13.18, 9.13), (8.03, 6.00), (30.46, 32.25)],
    ("knn", "co-forest"): [(6.80, 4.05), (12.86, 8.23), (7.91, 6.15), (30.05, 26.56)],
    ("tree", "self-training"): [(25.48, 25.01), (34.51, 34.40), (25.03, 25.14), (36.80, 37.54)],
    ("tree", "competence"): [(25.48, 22.50), (34.51, 29.20), (25.03, 21.50), (36.80, 34.15)],
    ("tree", "co-forest"): [(14.51, 16.01), (21.83, 21.83), (14.11, 17.18), (29.35, 29.24)],
}


def fit(member, method, with_pool, split):
    if method == "co-forest":
        model = raysl.CoForestClassifier(n_estimators=10, max_features=0.5, threshold=0.75)
    else:  # one row a class in each of 90 rounds, as CoBC's ten members take in nine
        confidence = "competence" if method == "competence" else "probability"
        model = raysl.SelfTrainingClassifier(
            max_iter=90, growth=10, pool_size=POOL_SIZES[member], confidence=confidence
        )
    model.set_params(estimator=member, random_state=split.seed, backend="local")
    return model.fit(split.X, split.y, split.pool if with_pool else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=4)
    options = parser.parse_args()
    cases = {view: list(splits(options.data, view, options.runs)) for view in VIEWS}
    print("| test error %, before > after | |", " | ".join(VIEWS), "|\n|" + " --- |" * 6)
    for (member, method), published in THESIS.items():
        ours = [
            [mean_error(partial(fit, member, method, used), cases[view]) for used in (False, True)]
            for view in VIEWS
        ]
        name = f"{member}, {method}".replace("competence", "self-training by competence")
        for first, source, row in (name, "raysl", ours), ("", "thesis", published):
            cells = [f"{before:.2f} > {after:.2f}" for before, after in row]
            print(f"| {first} | {source} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
