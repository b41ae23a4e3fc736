from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drugrx.data.cohort import Cohort
from drugrx.errors import UnsuitedError
from drugrx.models.multitask import ramps
from drugrx.models.tabular.imputation import category_counts, with_sampled_gaps
from drugrx.testing import configured, fitted, fold_of, measures


def fold_with_gaps(cases):
    """One drug follows a bend in a number, and the other two attributes that agree."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "case": np.arange(cases),
            "dose": rng.normal(50, 10, cases),
            "ward": rng.choice(["a", "b"], cases),
            "gender": rng.choice(["F", "M"], cases),
            "lab": np.where(rng.random(cases) < 0.5, np.nan, rng.normal(7, 2, cases)),
            "payer": rng.choice(["x", "y", None], cases, p=[0.4, 0.1, 0.5]),
        }
    )
    causes = [abs(table["dose"] - 50) > 7, (table["ward"] == "a") == (table["gender"] == "F")]
    case, drug = np.nonzero(rng.random((cases, 2)) < 0.1 + 0.8 * np.column_stack(causes))
    return fold_of(Cohort.build(table, pd.DataFrame({"case": case, "drug": drug})), "patients")


def test_it_learns_bends_and_interactions_that_logistic_regression_misses():
    fold = fold_with_gaps(2000)
    assert measures(fitted("logistic", fold), fold)["auc_per_drug"] < 0.6
    assert measures(fitted("multitask", fold), fold)["auc_per_drug"] > 0.8


@given(
    st.lists(st.integers(-50, 50), min_size=1, max_size=8, unique=True).map(sorted),
    st.floats(-60, 60),
)
def test_ramps_add_up_to_the_distance_from_the_middle_edge(edges, value):
    found = ramps(np.array([value, np.nan]), np.array(edges, float))
    expected = np.clip(value, edges[0], edges[-1]) - edges[(len(edges) - 1) // 2]
    assert found[0] @ np.diff(edges) == pytest.approx(expected, abs=1e-9)
    assert not found[1].any()


def test_sampling_fills_only_the_gaps_and_follows_the_training_distribution():
    records = fold_with_gaps(6000).task.train.records
    filled = with_sampled_gaps(records, category_counts(records), seed=0)
    no_number, no_category = np.isnan(records.numbers), records.categories < 0
    assert np.array_equal(filled.numbers[~no_number], records.numbers[~no_number])
    assert np.array_equal(filled.categories[~no_category], records.categories[~no_category])
    labs, payers = filled.numbers[no_number], filled.categories[no_category]
    assert (labs.mean(), labs.std()) == pytest.approx((7, 2), abs=0.15)
    assert np.bincount(payers) / len(payers) == pytest.approx([0.8, 0.2], abs=0.04)


def test_a_cases_draws_depend_on_the_seed_and_on_no_other_case():
    records = fold_with_gaps(200).task.train.records
    counts, rows = category_counts(records), np.arange(len(records))[::-3]
    everyone, some = (with_sampled_gaps(one, counts, 0) for one in (records, records[rows]))
    assert np.array_equal(some.numbers, everyone.numbers[rows])
    assert np.array_equal(some.categories, everyone.categories[rows])
    assert not np.array_equal(with_sampled_gaps(records, counts, 1).numbers, everyone.numbers)


def test_it_refuses_a_network_past_the_limit():
    with pytest.raises(UnsuitedError, match="past the limit"):
        replace(configured("multitask"), width=10**6).check(fold_with_gaps(100).task)
