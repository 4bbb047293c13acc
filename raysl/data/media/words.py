"""Free text as TF-IDF weights of words, of their beginnings and of pairs of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.rows import Floats, Ints
from raysl.core.stored import require, require_array, stored

MOST_CHARACTERS = 20_000  # of a text; the rest is not read
MOST_TERMS, COMMONEST = 2**16, 0.3
STEM = 5  # characters
# These scripts have no spaces, so each character is a word, and the pairs do the rest.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SHORT_TEXT = 30  # words, up to which pairs and beginnings add more than they dilute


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


def _terms(text: pa.Array, pairs: bool) -> tuple[pa.Array, Ints]:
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


@stored("words")
@dataclass(frozen=True, eq=False)
class Words:
    """Rows of unit length. ``terms`` is the vocabulary, a term a line."""

    terms: str
    weights: Floats
    pairs: bool

    @staticmethod
    def fit(text: pa.Array) -> Words:
        some = text[:: 1 + len(text) // 500]
        unspaced = pc.mean(pc.match_substring_regex(some, f"[{_UNSPACED}]")).as_py() or 0
        pairs = len(_words(some)[0]) <= _SHORT_TEXT * len(some) or unspaced > 0.2
        terms, rows = _terms(text, pairs)
        coded = terms.dictionary_encode()
        counts = _counts(coded.indices.to_numpy(), rows, (len(text), len(coded.dictionary)))
        texts = np.bincount(counts.indices, minlength=counts.shape[1])
        many = len(text) >= 1000
        useful = (texts >= (3 if many else 1)) & (texts <= (COMMONEST if many else 1) * len(text))
        order = pc.sort_indices(coded.dictionary).to_numpy()
        order = order[useful[order]] if useful.any() else order
        kept = order[np.sort(np.argsort(-texts[order], kind="stable")[:MOST_TERMS])]
        weights = np.log((1 + len(text)) / (1 + texts[kept])) + 1
        return Words("\n".join(coded.dictionary.take(kept).to_pylist()), weights, bool(pairs))

    @cached_property
    def _vocabulary(self) -> pa.Array:
        return pa.array(self.terms.split("\n"), pa.large_string())

    def views(self) -> dict[str, int]:
        return {"words": len(self.weights)}

    def __call__(self, text: pa.Array) -> Any:
        terms, rows = _terms(text, self.pairs)
        codes = pc.index_in(terms, self._vocabulary).fill_null(-1).to_numpy()
        X = _counts(codes[codes >= 0], rows[codes >= 0], (len(text), len(self.weights)))
        X.data = (1 + np.log(X.data)) * self.weights[X.indices]
        own = np.repeat(np.arange(len(text)), np.diff(X.indptr))
        X.data /= np.sqrt(np.bincount(own, X.data**2, len(text)))[own]
        return X

    def check(self) -> None:
        require(isinstance(self.terms, str), "a vocabulary")
        require_array(self.weights, "weights", np.float64, (self.terms.count("\n") + 1,))
