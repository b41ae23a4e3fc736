import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drugrx.evaluation.comparison import Difference, holm, paired_difference


def test_without_overlap_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 8))
    found, expected = paired_difference((a - b).tolist(), 0), stats.ttest_rel(a, b)
    assert found.p == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_a_worked_example():
    # Variance 2.5 × (1/5 + 20/80) = 1.125, and the tables give t(4) = 2.776 at 97.5%.
    found = paired_difference([1.0, 2.0, 3.0, 4.0, 5.0], 0.2)
    assert (found.mean, found.pairs) == (3, 5)
    assert found.high - 3 == pytest.approx(2.776 * math.sqrt(1.125), rel=1e-3)
    assert found.p == pytest.approx(2 * stats.t.sf(3 / math.sqrt(1.125), 4))


@pytest.mark.parametrize("differences", [[0.1], [0.0], [0.1, 0.1, 0.3 - 0.2]])
def test_no_spread_gives_no_test(differences):
    found = paired_difference(differences, 0.2)
    assert found.mean == pytest.approx(differences[0])
    assert np.isnan([found.low, found.high, found.p]).all()


def test_equal_results_do_not_differ():
    assert paired_difference([0.0, 0.0], 0.2) == Difference(0, 0, 0, 1, 2)


@given(st.lists(st.integers(-99, 99), min_size=2, max_size=12, unique=True))
def test_the_interval_agrees_with_the_test_and_swapping_models_mirrors_it(values):
    found, swapped = (paired_difference([sign * v / 100 for v in values], 0.2) for sign in (1, -1))
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
    assert (swapped.low, swapped.p) == pytest.approx((-found.high, found.p))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_is_the_closed_bonferroni_test_and_skips_what_has_no_test(ps):
    first, *found = holm([Difference(0, 0, 0, p, 2) for p in [math.nan, *ps]])
    assert math.isnan(first.p)
    groups = [group for n in range(len(ps)) for group in combinations(range(len(ps)), n + 1)]
    for place, one in enumerate(found):
        worst = max(len(group) * min(ps[i] for i in group) for group in groups if place in group)
        assert one.p == pytest.approx(min(1, worst))


def _differences_in_error(rng, folds, gain):
    """Two regressions, each on one of two features. With no gain they are equally good."""
    features = rng.normal(size=(200, 2))
    target = features @ [1, 1 + gain] + rng.normal(size=200)
    places = rng.permuted(np.tile(np.arange(200) % 5, (10, 1)), axis=1)
    tested = np.concatenate([places == fold for fold in range(folds)])
    slopes = (~tested @ (features * target[:, None])) / (~tested @ features**2)
    errors = (target[:, None] - slopes[:, None] * features) ** 2
    return (((errors[..., 0] - errors[..., 1]) * tested).sum(axis=1) / 40).tolist()


@pytest.mark.parametrize("folds", [1, 5])
def test_false_positives_stay_near_five_percent_where_the_plain_test_fails(folds):
    rng = np.random.default_rng(0)
    cohorts = [_differences_in_error(rng, folds, gain=0) for _ in range(600)]
    assert 0.02 < np.mean([paired_difference(d, 0.2).p < 0.05 for d in cohorts]) < 0.08
    assert np.mean([paired_difference(d, 0).p < 0.05 for d in cohorts]) > 0.2
    unequal = [_differences_in_error(rng, folds, gain=0.6) for _ in range(50)]
    assert np.mean([paired_difference(d, 0.2).p < 0.05 for d in unequal]) > 0.8
