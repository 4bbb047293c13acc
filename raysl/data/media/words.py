"""Free text as TF-IDF weights of words, of their beginnings and of pairs of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.rows import Floats, Ints
from raysl.core.stored import require, require_array, stored

MOST_CHARACTERS = 20_000  # limit per text; the rest is not read
MOST_TERMS = 2**16
# From this many texts on, a pool's term must be in at least so many and at most this share.
MANY_TEXTS, FEWEST_TEXTS, COMMONEST = 1000, 3, 0.3
CHANCE = 0.01  # probability of keeping any common term that is unrelated to the target
PIECES = 16  # of a pool's texts, whose terms are counted apart
Each = Callable[[Any, Any], Iterable[Any]]
STEM = 5  # characters
# These scripts have no spaces, so each character is a word, and the pairs do the rest.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SHORT_TEXT = 30  # up to this many words, pairs and prefixes improve accuracy


def is_prose(values: list[str]) -> bool:
    """Whether distinct values read like sentences, and not like names or ids."""
    text = pa.array([value[:300] for value in values[:1000]], pa.string())
    gaps = pc.mean(pc.count_substring_regex(text, rf"\S\s|[{_UNSPACED}].")).as_py() or 0
    lettered = pc.mean(pc.match_substring_regex(text, r"\pL.*\pL")).as_py() or 0
    return bool(gaps >= 2.5 and lettered > 0.5)


def _words(text: pa.Array) -> tuple[pa.Array, Ints]:
    """All words in order, and the row of each."""
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    text = pc.utf8_slice_codeunits(text.cast(pa.large_string()).fill_null(""), 0, MOST_CHARACTERS)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")
        text = pc.replace_substring_regex(text, rf"[{_UNSPACED}\p{{Sc}}\p{{So}}]", r" \0 ")
    text = pc.replace_substring_regex(pc.utf8_lower(text), r"[^\pL\pN\pM\p{Sc}\p{So} ]+", " ")
    text = pc.replace_substring_regex(text, r"\d{5,}", "00000")  # phone and order numbers
    lists = pc.ascii_split_whitespace(pc.replace_substring(text, "$", " $ "))
    words, rows = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    filled = pc.binary_length(words).to_numpy() > 0
    return words.filter(filled), rows[filled]


def split_terms(text: pa.Array, pairs: bool) -> tuple[pa.Array, Ints]:
    """All terms, and the row of each."""
    words, rows = _words(text)
    if not (pairs and len(words)):
        return words, rows
    gap, mark = (pa.scalar(sign, words.type) for sign in (" ", "*"))
    same, long = rows[:-1] == rows[1:], pc.utf8_length(words).to_numpy() >= STEM - 1
    both = pc.binary_join_element_wise(words[:-1].filter(same), words[1:].filter(same), gap)
    stems = pc.utf8_slice_codeunits(words.filter(long), 0, STEM - 1)
    stems = pc.binary_join_element_wise(stems, mark, gap)
    return pa.concat_arrays([words, both, stems]), np.concatenate(
        [rows, rows[1:][same], rows[long]]
    )


def _counts(codes: Ints, rows: Ints, shape: tuple[int, int]) -> Any:
    from scipy import sparse

    return sparse.csr_matrix((np.ones(len(codes)), (rows, codes)), shape)


@dataclass(frozen=True, eq=False)
class LabeledTexts:
    text: pa.Array
    y: Any  # class codes, values, or booleans (texts, tags)
    keeps_all: bool  # whether a pool's vocabulary takes in their rare terms too


@stored("words")
@dataclass(frozen=True, eq=False)
class Words:
    """Rows of unit length. ``terms`` is the vocabulary, a term a line."""

    terms: str
    weights: Floats
    pairs: bool
    unknown: float = 0.0  # the weight of any other term in a text's length

    @staticmethod
    def fit(text: pa.Array) -> Words:
        """Every term of the labeled texts."""
        pairs = _takes_pairs(text)
        terms, counts = _term_counts(text, pairs)
        words = _commonest(terms, _frequencies(counts), np.ones(len(terms), bool), len(text), pairs)
        # A held-out text's own terms count in its length. A new text's must too, or its known
        # terms would weigh more than cross-validation ever saw.
        return replace(words, unknown=float(words.weights.max(initial=0)))

    @staticmethod
    def of_pool(text: pa.Array, labeled: LabeledTexts | None, each: Each = map) -> Words:
        """The pool's terms that are neither rare nor common, and those that the labels need.

        ``each`` is a `map`, which may spread the counting over tasks.
        """
        pairs = _takes_pairs(text)
        pieces = np.array_split(np.arange(len(text)), min(PIECES, 1 + len(text) // MANY_TEXTS))
        counted = list(each(partial(_term_frequencies, pairs), [text.take(at) for at in pieces]))
        of_labeled, counts = _term_counts(labeled.text if labeled else text[:0], pairs)
        coded = pa.concat_arrays([of_labeled, *(terms for terms, _ in counted)]).dictionary_encode()
        terms, codes = coded.dictionary, coded.indices.to_numpy()[len(of_labeled) :]
        frequencies = np.concatenate([found for _, found in counted])
        in_pool = np.bincount(codes, frequencies, len(terms)).astype(np.int64)
        in_labeled = counts  # its terms come first, so they keep their codes
        in_labeled.resize(counts.shape[0], len(terms))
        is_large = len(text) >= MANY_TEXTS
        common = is_large & (in_pool > COMMONEST * len(text))
        useful = (in_pool >= (FEWEST_TEXTS if is_large else 1)) & ~common
        needed = np.zeros(len(terms), bool)
        if labeled:
            if labeled.keeps_all or not useful.any():
                needed = (_frequencies(in_labeled) > 0) & ~common
            needed[common] = _tell_the_target(in_labeled[:, common].toarray() > 0, labeled.y)
        wanted = useful | needed if (useful | needed).any() else np.ones(len(terms), bool)
        return _commonest(terms, in_pool, wanted, len(text), pairs, needed)

    @cached_property
    def _vocabulary(self) -> pa.Array:
        return pa.array(self.terms.split("\n"), pa.large_string())

    def views(self) -> dict[str, int]:
        return {"words": len(self.weights)}

    def __call__(self, text: pa.Array) -> Any:
        return self.weigh(*split_terms(text, self.pairs), len(text))

    def weigh(self, terms: pa.Array, rows: Ints, n_texts: int) -> Any:
        """The matrix of texts that `split_terms` has split."""
        codes = pc.index_in(terms, self._vocabulary).fill_null(-1).to_numpy()
        X = _counts(codes[codes >= 0], rows[codes >= 0], (n_texts, len(self.weights)))
        X.data = (1 + np.log(X.data)) * self.weights[X.indices]
        entry_rows = np.repeat(np.arange(n_texts), np.diff(X.indptr))
        unknown = self.unknown**2 * np.bincount(rows[codes < 0], minlength=n_texts)
        X.data /= np.sqrt(np.bincount(entry_rows, X.data**2, n_texts) + unknown)[entry_rows]
        return X

    def check(self) -> None:
        require(isinstance(self.terms, str), "a vocabulary")
        require(isinstance(self.unknown, float), "a weight for unknown terms")
        require_array(self.weights, "weights", np.float64, (self.terms.count("\n") + 1,))


def _takes_pairs(text: pa.Array) -> bool:
    some = text[:: 1 + len(text) // 500]
    unspaced = pc.mean(pc.match_substring_regex(some, f"[{_UNSPACED}]")).as_py() or 0
    return len(_words(some)[0]) <= _SHORT_TEXT * len(some) or unspaced > 0.2


def _term_counts(text: pa.Array, pairs: bool) -> tuple[pa.Array, Any]:
    """The distinct terms, and how often each text has each, (texts, terms)."""
    terms, rows = split_terms(text, pairs)
    coded = terms.dictionary_encode()
    shape = len(text), len(coded.dictionary)
    return coded.dictionary, _counts(coded.indices.to_numpy(), rows, shape)


def _term_frequencies(pairs: bool, text: pa.Array) -> tuple[pa.Array, Ints]:
    terms, counts = _term_counts(text, pairs)
    return terms, _frequencies(counts)


def _frequencies(counts: Any) -> Ints:
    """The number of texts that have each term."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def _tell_the_target(present: Any, y: Any, n_tags: int = 1) -> Any:
    """Which columns of ``present``, (texts, terms), go with ``y`` by a chi-squared test."""
    from scipy.special import chdtri

    if y.ndim == 2:
        return np.any([_tell_the_target(present, tag, y.shape[1]) for tag in y.T], axis=0)
    if y.dtype.kind == "f":
        y = y > np.median(y)
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    seen = np.zeros((len(sizes), present.shape[1]))
    np.add.at(seen, classes, present)
    share = present.mean(axis=0)
    gaps = np.square(seen - sizes[:, None] * share) / sizes[:, None]
    statistic = gaps.sum(axis=0) / (share * (1 - share) + 1e-12)
    return statistic > chdtri(max(len(sizes) - 1, 1), CHANCE / max(present.shape[1] * n_tags, 1))


def _commonest(
    terms: pa.Array, texts: Ints, wanted: Any, n_texts: int, pairs: bool, first: Any = 0
) -> Words:
    """Up to `MOST_TERMS` of the ``wanted`` terms: the ``first`` ones, then by their ``texts``."""
    order, rank = np.flatnonzero(wanted), texts + (n_texts + 1) * first
    order = order[pc.sort_indices(terms.take(order)).to_numpy()]
    kept = order[np.sort(np.argsort(-rank[order], kind="stable")[:MOST_TERMS])]
    weights = np.log((1 + n_texts) / (1 + texts[kept])) + 1
    return Words("\n".join(terms.take(kept).to_pylist()), weights, bool(pairs))
