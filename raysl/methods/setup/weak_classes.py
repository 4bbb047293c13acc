"""Which classes weak labels stand for, however they spell them."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from raysl.core.errors import RayslWarning
from raysl.core.weak import Source, WeakLabels
from raysl.data.labels.classes import typed_like
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.schema.labels import class_key
from raysl.schema.names import listing

FEWEST_VOTES = 3
LEAST_SHARE = 0.25  # of an equal share, for a source's class that no true label has
LEAST_CHANCE = 1e-3  # that the true labels would miss a class, if it were real
_LEAD = r"((answer|label|class|category|topic|intent)\W*:)?"
_AROUND = re.compile(rf"""^[\s"'`*]*{_LEAD}[\s"'`*]*|[\s"'`*.,;:!]+$""", re.IGNORECASE)
# How rules and language models decline. "Unknown" and "other" may well be classes.
_DECLINES = re.compile(
    r"abstain(ed)?|(i('| a)m )?(not |un)(sure|certain)|(i )?(do ?n.t|can ?n?.t) (know|tell|say)"
    r"|(i )?(can ?n?.t|(am )?unable to) (be )?(determine|classif|categori[sz]e|decide).*"
)


def _bare(label: Any) -> Any:
    """Language models end an answer with a stop, put it in quotes, or begin with `Label:`."""
    return _AROUND.sub("", label) or label if isinstance(label, str) else label


def answer_key(label: Any) -> Any:
    return class_key(str(_bare(label)))


def _votes(*sources: Source) -> Counter[Any]:
    counts = Counter[Any]()
    for source in sources:
        for label, count in Counter(source.labels.tolist()).items():
            counts[answer_key(label)] += count
    return counts


def classes_of(weak: WeakLabels) -> dict[Any, Any]:
    """Each class by its key. Sources spell one in their own ways, and a stray answer is none."""
    named = [label for label, _ in weak.names]
    counted = (Counter(source.labels.tolist()).most_common() for source in weak.sources)
    answers = [label for each in counted for label, _ in each]
    # One class may end in a stop, as "U.S." does, but not all of them.
    if all(_bare(label) != label for label in answers):
        answers = list(map(_bare, answers))
    typed = [label for label in answers if not isinstance(label, str)]
    if named and type(named[0]) is int:  # pandas writes 1 as 1.0 beside a blank
        typed = [int(label) if type(label) is float else label for label in typed]
    usual = [*typed, *named, *sorted(answers, key=lambda label: _bare(label) != label)]
    votes, with_names = _votes(*weak.sources), {*map(answer_key, named)}
    fewest = min(FEWEST_VOTES, votes.total() // 100 + 1)
    return {
        key: label
        for label in reversed(usual)
        if (key := answer_key(label)) in with_names
        or (votes[key] >= fewest and not _DECLINES.fullmatch(str(key)))
    }


def warn_of_unnamed(weak: WeakLabels, classes: dict[Any, Any]) -> None:
    with_names = {answer_key(label) for label, _ in weak.names}
    unnamed = sorted(repr(classes[key]) for key in classes.keys() - with_names)
    unvoted = sorted(repr(classes[key]) for key in with_names - _votes(*weak.sources).keys())
    if unnamed and unvoted:
        message = (
            f"Only the class names have {listing(unvoted, 5)}, and only the sources have "
            f"{listing(unnamed, 5)}. If any of them are the same class, spell it alike."
        )
    elif 0 < len(unnamed) < len(with_names):
        message = (
            f"The sources add {listing(unnamed, 5)} to the named classes. If such an answer "
            "means that a source abstains, leave it blank or name it with --missing-label."
        )
    else:
        return
    warnings.warn(message, RayslWarning, stacklevel=3)


def with_weak_classes(labeled: LabeledRows, weak: WeakLabels) -> LabeledRows:
    """With those classes of ``weak`` that so few true labels may well have missed."""
    if labeled.classes is None or labeled.tag_form or weak.stand_alone:
        return labeled
    known, offered = labeled.classes.tolist(), classes_of(weak)
    lacking = offered.keys() - {*map(answer_key, known)}
    if weak.classes is not None:
        added = [label for label in weak.classes if answer_key(label) in lacking]
    else:
        missed = _missed(weak, lacking, len(known) + len(lacking), len(labeled.y))
        bare = (_bare(offered[key]) for key in missed)
        typed = (typed_like(each, known[0]) if isinstance(each, str) else each for each in bare)
        if added := sorted(label for label in typed if type(label) is type(known[0])):
            message = (
                f"No true label is {listing(list(map(repr, added)), 5)}. Only weak labels that are "
                "used can teach these classes, and no cross-validated score covers them."
            )
            warnings.warn(message, RayslWarning, stacklevel=2)
    if not added:
        return labeled
    classes = np.array(sorted([*known, *added]), object if isinstance(known[0], str) else None)
    return replace(labeled, classes=classes, y=classes.searchsorted(labeled.classes)[labeled.y])


def _missed(weak: WeakLabels, lacking: set[Any], n_classes: int, n_labels: int) -> list[Any]:
    counts = list(map(_votes, weak.sources))
    pooled, with_names = sum(counts, Counter[Any]()), {answer_key(label) for label, _ in weak.names}
    wide = [each for each in counts if len(each) > max(2, n_classes // 2)]

    def share_of(key: Any) -> float:
        if key in with_names:
            return 1 / n_classes
        # Pooled with other sources' votes, a common answer would look like a rare class.
        giving = [each for each in wide if key in each] or [pooled]
        return float(np.mean([each[key] / each.total() for each in giving]))

    shares = {key: share_of(key) for key in lacking}
    return [
        key
        for key, share in shares.items()
        if share >= LEAST_SHARE / n_classes and (1 - share) ** n_labels >= LEAST_CHANCE
    ]
