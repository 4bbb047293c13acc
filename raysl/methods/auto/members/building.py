"""From a member's settings to its candidate."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from raysl.core.members import Learner
from raysl.learners.combine.tags import OneAgainstRest
from raysl.learners.kernel.gaussian_process import GaussianProcessLearner
from raysl.learners.kernel.ridge import KernelRidgeLearner
from raysl.learners.linear.discriminants import DiscriminantLearner
from raysl.learners.linear.tags import TagLearner
from raysl.learners.network import NetworkLearner
from raysl.learners.sklearn.adapter import SklearnLearner
from raysl.learners.sklearn.presets import PresetLearner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.auto import portfolio
from raysl.methods.auto.candidates.base import Candidate, Supervised
from raysl.methods.auto.candidates.committees import NamedMethod
from raysl.methods.auto.candidates.pseudo_labels import PseudoLabeled, RevisedCoTraining
from raysl.methods.auto.candidates.regression import Logged
from raysl.methods.auto.candidates.sample_graph import SampleSpreading
from raysl.methods.auto.candidates.tags import trees_a_tag
from raysl.methods.auto.members.settings import KIND, Spec

TREES, BOOSTED_TREES = 100, 240
LOGGED_SKEW = 0.3
MOST_ROWS = {"gaussian-process": portfolio.GP_ROWS, "trees": 200_000, "boosting": 200_000}


def candidate_of(spec: Spec, n_rows: int, width: int, n_classes: int) -> Candidate:
    """For a member that learns from the labels or the sample, in ``width`` columns of its view."""
    if "pool" not in spec:
        return _of_sample(spec, n_classes)
    learner = _learner(spec, n_rows, width, n_classes)
    if spec["pool"] == "labels":
        return PseudoLabeled(learner)
    candidate = Supervised(learner, MOST_ROWS.get(spec[KIND], portfolio.KERNEL_ROWS))
    return Logged(candidate, LOGGED_SKEW) if spec["log_target"] and not n_classes else candidate


def candidate_for_tags(spec: Spec, n_rows: int, width: int, n_tags: int) -> Candidate:
    if spec[KIND] == "linear":
        return Supervised(TagLearner(10 * spec["penalty"], spec["focus"]))
    learner: Any = _learner(spec | {"metric": "plain"}, n_rows, width, n_tags)
    if spec[KIND] == "trees":
        return Supervised(OneAgainstRest(replace(learner, n_trees=trees_a_tag(TREES, n_tags))))
    return Supervised(learner, portfolio.KERNEL_ROWS)


def _learner(spec: Spec, n_rows: int, width: int, n_classes: int) -> Learner:
    match spec[KIND]:
        case "gaussian-process":
            return GaussianProcessLearner(
                spec["additive"], spec["rank"], 50 if spec["rank"] else 25
            )
        case "kernel-ridge":
            is_narrow = width <= portfolio.NARROW
            metric: Any = spec["metric"] if n_classes and is_narrow else "plain"
            return KernelRidgeLearner(
                spec["sharpness"],
                spec["ridge"],
                None if metric == "plain" else metric,
                landmarks=500 if spec["pool"] == "labels" else 1_000,
                is_laplacian=is_narrow and spec["kernel"] == "laplacian",
            )
        case "svm" | "linear":
            return PresetLearner(spec[KIND], spec["penalty"], spec.get("sharpness", 1.0))
        case "network":
            return NetworkLearner(spec["units"], spec["ridge"])
        case "trees":
            tries = max(1, round(spec["features"] * min(width, 4 * width**0.5)))
            is_taught = spec["pool"] == "labels"
            leaf, count = max(spec["leaf"] + is_taught, n_rows // 5_000), TREES // (1 + is_taught)
            return TreeLearner(tries, leaf, None, False, count, spec["bagged"], not spec["bagged"])
    rounds = max(10, min(120, BOOSTED_TREES // max(n_classes, 1)))
    model = portfolio.boosting_model(n_rows, n_classes, rounds).set_params(
        max_iter=rounds,
        learning_rate=min(0.4, spec["reach"] / rounds),
        max_depth=spec["depth"],
        min_samples_leaf=spec["leaf"],
        max_features=spec["features"],
    )
    return SklearnLearner(model)


def _of_sample(spec: Spec, n_classes: int) -> Candidate:
    axes = min(spec["axes"] if spec["view"] == "axes" else 64, portfolio.most_axes(n_classes or 1))
    match spec[KIND]:
        case "self-training":
            gaussians = DiscriminantLearner(spec["pooling"], spec["shrinkage"])
            return RevisedCoTraining(((gaussians, axes),))
        case "co-training":
            ridge = KernelRidgeLearner(spec["sharpness"], 0.2, landmarks=300)
            members = (DiscriminantLearner(spec["pooling"]), axes), (ridge, None)
            return RevisedCoTraining(members, (0.3, 0.6, 0.9))
        case "spreading":
            metric = None if spec["metric"] == "plain" else spec["metric"]
            return SampleSpreading(metric, spec["neighbors"], 1 - spec["leak"], spec["rounds"])
        case "cobc":
            params = {"estimator": spec["estimator"], "max_features": spec["features"]}
            if not n_classes:  # only CoBCReg's own networks validate a candidate row quickly
                del params["estimator"]
            return NamedMethod(
                "cobc" if n_classes else "cobcreg", params | {"n_estimators": 4, "max_iter": 4}
            )
        case "co-forest":
            return NamedMethod("co-forest", {"threshold": spec["threshold"], "max_iter": 3})
    return NamedMethod("tri-training", {"estimator": spec["estimator"], "max_iter": 3})
