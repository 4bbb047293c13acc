"""The answers to "Did the pool help?", by their names in ``summary.json``."""

from typing import NamedTuple

_HEADLINES = {
    "helped": "{} helped.",
    "hurt": "{} hurt.",
    "unclear": "{} made no clear difference.",
    "unused": "{} made no clear difference.",
    "untested": "This run cannot tell whether the pool helped.",
    "no_pool": "There is no pool, so the model uses the labels alone.",
}
POOL_OUTCOMES = {"better": "helped", "worse": "hurt", "unclear": "unclear"}


class Extra(NamedTuple):
    """What a model had beside the true labels, in words."""

    name: str
    pronoun: str

    @staticmethod
    def of(has_weak_labels: object) -> "Extra":
        if has_weak_labels:
            return Extra("the pool and the weak labels", "them")
        return Extra("the pool", "it")

    def headline(self, outcome: str) -> str:
        return _HEADLINES[outcome].format(self.name.capitalize())
