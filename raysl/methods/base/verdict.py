"""The answers to "Did the pool help?", by their names in ``summary.json``."""

HEADLINES = {
    "helped": "The pool helped.",
    "hurt": "The pool hurt.",
    "unclear": "The pool made no clear difference.",
    "unused": "The pool made no clear difference.",
    "untested": "This run cannot tell whether the pool helped.",
    "no_pool": "There is no pool, so the model uses the labels alone.",
}
POOL_OUTCOMES = {"better": "helped", "worse": "hurt", "unclear": "unclear"}
