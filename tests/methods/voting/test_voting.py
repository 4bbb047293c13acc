"""Tri-Training, Co-Forest and Democratic co-learning: each round against the paper's rule."""

import math
from collections import Counter

import numpy as np
import pytest

import raysl
from raysl.learners.combine.votes import ConfidentGroups, Majority
from raysl.learners.linear.predictors import Constant
from raysl.learners.trees.learner import TreeLearner
from tests.fixtures.rounds import PLAIN, Recorder, clusters, errors, rounds, votes_of

RANDOM_TREE = TreeLearner(max_features=1, min_samples_leaf=1, laplace=False)


def tri_training_size(error, last_error, last_size, agreed):
    """The branches of the paper's pseudo-code. None if the member is left as it is."""
    if error >= last_error:
        return None
    last_size = last_size or math.floor(error / (last_error - error) + 1)
    if last_size >= agreed:
        return None
    if error * agreed < last_error * last_size:
        return agreed
    if last_size > error / (last_error - error):
        return math.ceil(last_error * last_size / error - 1)
    return None


def test_tri_training_follows_its_criterion():
    branches = set()
    for seed in range(4):
        X, y, pool, *_ = clusters(seed, labeled=90, classes=3, pool=150)
        learner = Recorder("tree")
        model = raysl.TriTrainingClassifier(learner, **PLAIN)
        for _, _, state, step in rounds(model, X, y, pool):
            known, votes = votes_of(state.members, X), votes_of(state.members, pool)
            for i, (last, new) in enumerate(zip(state.lessons, step.state.lessons, strict=True)):
                j, k = {0, 1, 2} - {i}
                error = np.mean((known[j] != y)[known[j] == known[k]])
                agreed = np.sum(votes[j] == votes[k])
                size = tri_training_size(error, last.error, last.size, agreed)
                branches.add(size and ("all" if size == agreed else "subsample"))
                if size is None:
                    assert new is last
                    continue
                ids, labels = new.picks.rows.ids, new.picks.labels
                assert (len(set(ids)), new.error) == (size, error)
                assert (votes[[j, k]][:, ids] == labels).all()
                rows = np.vstack([X, pool[ids]])  # all the labels, and only the latest picks
                assert any(np.array_equal(rows, fit[0]) for fit in learner.fits[-3:])
        assert step.stop == "converged"
    assert branches == {None, "all", "subsample"}


def commonest(votes):
    label, count = Counter(votes).most_common(1)[0] if len(votes) else (0, 0)
    return label, count / max(len(votes), 1)


def test_co_forest_follows_its_concomitant_ensembles():
    X, y, pool, *_ = clusters(0, labeled=60, gap=0.5, pool=250)
    learner, updates = Recorder("tree"), 0
    model = raysl.CoForestClassifier(learner, n_estimators=6, **PLAIN)
    for method, context, state, step in rounds(model, X, y, pool):
        known, votes = votes_of(state.members, X), votes_of(state.members, pool)
        bags = [set(method.committee.bag(context, member)) for member in range(6)]
        for i, (last, new) in enumerate(zip(state.lessons, step.state.lessons, strict=True)):
            others = [j for j in range(6) if j != i]
            verdicts = [
                commonest([known[j, n] for j in others if n not in bags[j]]) for n in range(60)
            ]
            error = np.mean(
                [label != y[n] for n, (label, sure) in enumerate(verdicts) if sure > 0.75]
            )
            if error >= last.error:
                assert new is last
                continue
            budget = last.error * (last.size or 25)
            count = min(math.ceil(budget / error - 1), 250) if error else 250
            drawn = context.draw(count, "candidates", i).ids
            sure = [(n, *commonest(votes[others, n])) for n in drawn]
            sure = [row for row in sure if row[2] > 0.75]
            weight = sum(row[2] for row in sure)
            if not (weight > last.size and error * weight < budget):
                assert new is last
                continue
            updates += 1
            picks = new.picks
            assert list(zip(picks.rows.ids, picks.labels, picks.scores, strict=True)) == sure
            assert (new.error, new.size) == pytest.approx((error, weight))
            weights = [1] * 60 + [row[2] for row in sure]
            assert any(np.array_equal(weights, fit[2]) for fit in learner.fits[-6:])
    assert updates >= 6


def test_democratic_teaches_the_outvoted_when_the_rows_outweigh_their_noise():
    outcomes = set()
    for gap in (0.35, 0.8):
        X, y, pool, *_ = clusters(1, labeled=60, gap=gap, pool=120)
        held, mistakes = [{}, {}, {}], [0, 0, 0]
        for _, _, state, step in rounds(raysl.DemocraticClassifier(**PLAIN), X, y, pool):
            votes, w = votes_of(state.members, pool), state.weights
            sizes = [60 + len(taken) for taken in held]
            noise = 1 - np.mean(w - 1.96 * np.sqrt(w * (1 - w) / sizes))
            for i, size in enumerate(sizes):
                offer = {}
                for n, row_votes in enumerate(votes.T):
                    label = commonest(row_votes)[0]
                    wins = w[row_votes == label].sum() > w[row_votes != label].sum()
                    if wins and row_votes[i] != label and n not in held[i]:
                        offer[n] = label
                wrong, rows = mistakes[i] + noise * len(offer), size + len(offer)
                takes = (
                    rows * (1 - 2 * wrong / rows) ** 2 > size * (1 - 2 * mistakes[i] / size) ** 2
                )
                if takes:
                    held[i], mistakes[i] = held[i] | offer, wrong
                outcomes.add((bool(offer), bool(takes)))
                member_picks = step.state.picks.take(step.state.picks.members == i)
                assert dict(zip(member_picks.rows.ids, member_picks.labels, strict=True)) == held[i]
    assert {(True, True), (True, False)} <= outcomes


def test_worked_votes():
    outputs = [[0.6, 0.4, 0.0], [0.6, 0.4, 0.0], [0.0, 1.0, 0.0], [0.0, 0.4, 0.6]]
    members, row = tuple(Constant(np.array(each)) for each in outputs), np.zeros((1, 1))
    assert Majority(members).predict(row).argmax() == 0  # though class 1 is likelier on average
    assert Majority((members[0], *members[2:])).predict(row).argmax() == 1  # which settles a tie
    scores = np.array([2.5 / 3 * 0.7, 1.5 / 2 * 0.9, 1.5 / 2 * 0.6])
    groups = ConfidentGroups(members, np.array([0.6, 0.8, 0.9, 0.6]))
    np.testing.assert_allclose(groups.predict(row)[0], scores / scores.sum())


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        (raysl.TriTrainingClassifier("bayes"), {"labeled": 12}),
        (raysl.CoForestClassifier("knn", n_estimators=10, max_features=0.5), {"labeled": 12}),
        (raysl.DemocraticClassifier([RANDOM_TREE] * 7), {"labeled": 30, "gap": 1.3}),
    ],
    ids=["tri-training", "co-forest", "democratic"],
)
def test_gains_from_the_pool(model, sizes):
    before, after = errors(model, seeds=6, **sizes)
    assert after < 0.7 * before


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (raysl.TriTrainingClassifier(["tree", "knn"]), "three members"),
        (raysl.DemocraticClassifier("tree"), "at least three"),
        (raysl.CoForestClassifier(n_estimators=1), "at least 2"),
    ],
)
def test_too_few_members_are_refused(model, message):
    with pytest.raises(raysl.InputError, match=message):
        model.fit(*clusters(0)[:2])
