import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from raysl.ensemble.quotas import class_quotas
from raysl.methods.committees.selection import best_entries

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
scores = st.sampled_from([-np.inf, np.nan, -1.0, 0.0, 0.5, 2.0, np.inf])


@quick
@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), scores), min_size=1, max_size=40),
    st.lists(st.integers(0, 5), min_size=6, max_size=6),
)
def test_best_entries_match_a_stable_sort(entries, room):
    members, labels, values = map(np.array, zip(*entries, strict=True))
    quotas = np.reshape(room, (2, 3))
    left, expected = quotas.copy(), []
    usable = [i for i, value in enumerate(values) if value > -np.inf]
    for i in sorted(usable, key=lambda i: -values[i]):
        if left[members[i], labels[i]]:
            left[members[i], labels[i]] -= 1
            expected.append(i)
    assert best_entries(members, labels, values, quotas).tolist() == sorted(expected)


@quick
@given(st.lists(st.integers(1, 60), min_size=2, max_size=8), st.integers(1, 100))
def test_quotas_share_the_growth_with_at_least_one_each(counts, growth):
    quotas = class_quotas(np.repeat(np.arange(len(counts)), counts), len(counts), growth)
    share = growth * np.array(counts) / sum(counts)
    assert quotas.min() >= 1
    assert quotas.sum() == max(growth, len(counts))
    if share.min() >= 1:
        assert np.abs(quotas - share).max() < 1
