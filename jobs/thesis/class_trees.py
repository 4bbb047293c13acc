"""Class trees: Tables 13.1 to 13.5, chapter 14 on mfeat, and Table 8.1.

python jobs/thesis/class_trees.py --data TABLES LARGE [--run combiners forest co-training]
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import beside, change, error, folds, header, labeled_part, line, view

import raysl
from raysl.methods.class_trees.predictor import RULES

COMBINERS = ["rbf", "hard", "product", "dempster-shafer", "templates-s1", "templates-euclidean"]
TEMPLATES = [1, 3, 7, 10, 15, 20]
SETS = {
    "COIL intensities": ("coil20", "intensities"),
    "COIL orientations": ("coil20", "orientations"),
    **{name: (name, "") for name in ("letter", "texture", "satimage")},
}
# Accuracies by the share of the training rows, then by data set and combiner in the orders above.
TABLES_13 = {
    1.0: """93.89 89.08 90.81 90.54 88.60 91.33, 98.75 95.94 97.72 97.21 94.15 96.54,
        80.37 68.74 73.29 72.11 71.15 73.24, 96.27 94.45 95.73 95.05 93.65 94.45,
        87.92 87.49 87.68 87.67 86.17 86.59""",
    0.4: """93.15 86.83 88.68 88.54 86.96 89.35, 97.94 93.93 95.82 95.46 91.88 94.61,
        78.21 65.06 69.70 68.66 68.66 70.66, 95.33 93.53 94.33 94.02 92.51 93.38,
        87.32 86.19 86.58 86.44 85.70 86.06""",
    0.6: """93.38 87.72 89.43 89.21 87.74, 98.21 94.85 96.69 96.19 92.69,
        79.34 66.54 71.17 69.71 70.01, 95.69 93.62 94.78 94.27 92.40,
        87.53 86.56 86.86 86.58 85.70""",
    0.8: """93.90 88.11 90.31 89.67 88.31, 98.49 95.38 97.35 96.86 93.44,
        80.01 67.96 72.49 71.46 70.84, 95.91 94.24 95.29 94.78 93.35,
        87.48 87.20 87.26 87.17 86.23""",
}
TABLE_13_5 = """92.25 93.89 95.33 96.15 96.68 96.74, 97.12 98.75 99.57 99.76 99.88 99.92,
    75.14 80.37 83.93 85.06 86.36 87.27, 95.13 96.27 96.93 97.05 97.25 97.27,
    87.59 87.92 88.27 88.20 88.13 87.92"""
# Each data set's two views and rounds, and the thesis's errors on COIL and on its own digits.
CHAPTER_8 = {
    "mfeat": (["pca", "orientations"], 35, ["12.44 > 8.72", "", "12.17 > 10.26", ""]),
    "coil20": (
        ["intensities 2x2", "orientations"],
        25,
        ["6.22 > 5.61", "6.22 > 6.07", "6.52 > 8.09", "6.52 > 8.42"],
    ),
}
PLAIN = {"backend": "local"}


def accuracies(args, name, share, settings):
    """For each (combiner, templates). The nodes do not depend on them, so they are trained once."""
    (X, y), errors = view(args.data, *SETS[name]), []
    for seed, (train, test) in folds(y, 10, args.runs):
        train = labeled_part(train, y, share, seed)[0] if share < 1 else train
        model = raysl.ClassTreeClassifier(combiner="hard", random_state=seed, **PLAIN)
        (tree,) = model.fit(X[train], y[train])._model.predictor.members
        known, held = model._encoded(X[train]), model._encoded(X[test])
        errors.append([])
        for combiner, count in settings:
            variant = replace(tree, combiner=combiner)
            variant = (
                variant.with_trained_combiner(known, y[train], count, seed)
                if variant.learns
                else variant
            )
            errors[-1].append(error(variant, held, y[test]))
    return 100 - np.mean(errors, axis=0)


def compared(ours, published):
    theirs = [f" ({figure})" for figure in published.split()] + [""] * len(ours)
    return [f"{a:.2f}{b}" for a, b in zip(ours, theirs, strict=False)]


def combiners(args):
    header("accuracy %, ours (thesis)", "rows", *COMBINERS)
    for share, published in TABLES_13.items():
        for name, theirs in zip(SETS, published.split(","), strict=True):
            ours = accuracies(args, name, share, [(combiner, 3) for combiner in COMBINERS])
            line(name, f"{share:.0%}", *compared(ours, theirs))


def templates(args):
    header("accuracy %, ours (thesis)", "rows", *map(str, TEMPLATES))
    for share, published in (1.0, TABLE_13_5), (0.1, ",,,,"):
        for name, theirs in zip(SETS, published.split(","), strict=True):
            ours = accuracies(args, name, share, [("rbf", count) for count in TEMPLATES])
            line(name, f"{share:.0%}", *compared(ours, theirs))


def forest(args):
    names = ["pix", "pca", "orientations", "fac"]
    (X, views, y), found = beside(args.data, "mfeat", names), defaultdict(list)
    kinds = {
        "4 single-view trees": {},
        "all 15 trees": {"max_views": "all"},
        "5 of the 15, by kappa": {"max_views": "all", "n_estimators": 5},
    }
    for seed, (train, test) in folds(y, 10, 1):
        for kind, params in kinds.items():
            model = raysl.MultiViewForestClassifier(
                views=views, random_state=seed, **params, **PLAIN
            )
            fitted, held = model.fit(X[train], y[train])._model.predictor, model._encoded(X[test])
            for name, tree in zip([] if params else names, fitted.members, strict=False):
                found[f"the {name} tree"].append(error(tree, held, y[test]))
            for rule in ["mean"] if params else RULES:
                found[f"{kind}, {rule}"].append(error(replace(fitted, rule=rule), held, y[test]))
    best = min(list(found.values())[: len(names)], key=np.mean)
    header("model", "error %", "p against the best tree")
    for name, errors in found.items():
        line(name, f"{np.mean(errors):.2f}", change(best, errors, 10)[1] * (errors is not best))


def co_training(args):
    methods = {
        "cotrain-of-trees": (raysl.CoTrainOfTreesClassifier, False),
        "selftrain-of-trees": (raysl.CoTrainOfTreesClassifier, True),
        "tree-of-cotrains": (raysl.TreeOfCoTrainsClassifier, False),
        "tree-of-selftrains": (raysl.TreeOfCoTrainsClassifier, True),
    }
    header("error %, start > end", "runs", "first view", "second view", "model", "p", "thesis")
    for data, (names, rounds, published) in CHAPTER_8.items():
        X, views, y = beside(args.data, data, names)
        for (name, (kind, alone)), theirs in zip(methods.items(), published, strict=True):
            errors, runs = [], args.runs if name == "cotrain-of-trees" else args.other_runs
            for seed, (train, test) in folds(y, 4, runs):
                known, pool = labeled_part(train, y, 0.2, seed)
                for max_iter in 0, rounds:
                    model = kind(views=views, self_training=alone, max_iter=max_iter, **PLAIN)
                    model.set_params(random_state=seed).fit(X[known], y[known], X[pool])
                    whole, held = model._model.predictor, model._encoded(X[test])
                    parts = [*getattr(whole, "members", ()), whole]
                    errors.append([error(part, held, y[test]) for part in parts])
            pairs = zip(np.transpose(errors[::2]), np.transpose(errors[1::2]), strict=True)
            *trees, whole = (change(*pair, 4) for pair in pairs)
            line(
                f"{data}, {name}",
                runs,
                *([cells[0] for cells in trees] or ["", ""]),
                *whole,
                theirs,
            )


if __name__ == "__main__":
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (combiners, templates, forest, co_training)
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", nargs="+", required=True, help="folders of tables")
    parser.add_argument("--run", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--runs", type=int, default=5, help="repeats of the cross-validation")
    parser.add_argument("--other-runs", type=int, default=5, help="beside cotrain-of-trees")
    args = parser.parse_args()
    args.data = tuple(args.data)
    for part in args.run:
        parts[part](args)
