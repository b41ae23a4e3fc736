"""A cell that a case's record could not have shown is neither positive nor negative."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from drugrx.data.cohort import Cohort
from drugrx.evaluation.assessment import assess
from drugrx.evaluation.folds import Fold
from drugrx.evaluation.splits import Protocol, assign
from drugrx.models.features import drug_rates

CASES, DRUGS = 120, 6


def drawn(seed):
    """The first two drugs are charted in the odd cases alone."""
    gaps = np.zeros((CASES, DRUGS), bool)
    gaps[::2, :2] = True
    label = (np.random.default_rng(seed).random(gaps.shape) < 0.3) & ~gaps
    ids = np.array([f"{number:03}" for number in range(CASES)])

    def listed(mask):
        case, drug = np.nonzero(mask)
        return pd.DataFrame({"case": ids[case], "drug": drug})

    cases = pd.DataFrame({"case": ids, "time": pd.date_range("2020-01-01", periods=CASES)})
    return Cohort.build(cases, listed(label), uncharted=listed(gaps)), label, gaps


@given(st.integers(0, 1000), st.sampled_from(["pairs", "patients", "time"]))
def test_no_part_has_a_label_for_an_uncharted_cell(seed, holdout):
    cohort, label, gaps = drawn(seed)
    fold = Fold.of(cohort, assign(cohort, Protocol(holdout=holdout, seed=seed)))
    labelled = np.zeros(gaps.shape, int)
    for name, part in {"train": fold.task.train, "val": fold.task.val, "test": fold.test}.items():
        row, drug, positive = part.cells()
        labelled[fold.rows[name][row], drug] += 1
        assert (positive == label[fold.rows[name][row], drug]).all()
        assert (part.uncharted.toarray() == gaps[fold.rows[name]]).all()
    assert not labelled[gaps].any() and labelled.max() == 1
    assert labelled.sum() == (2 * label.sum() if holdout == "pairs" else (~gaps).sum())


def test_under_pairs_it_is_no_candidate_and_lowers_no_rate():
    cohort, label, gaps = drawn(0)
    fold = Fold.of(cohort, assign(cohort, Protocol()))
    scores = np.random.default_rng(1).random(gaps.shape, np.float32)
    tested = fold.test.positive.toarray() > 0
    counted = tested | ~(label | gaps)
    expected = average_precision_score(tested[counted], scores[counted])
    assert assess(fold, scores, scores, "accuracy").metrics["ap_all"] == pytest.approx(expected)
    positives = fold.task.train.positive.sum(axis=0)
    assert drug_rates(fold.task) == pytest.approx((positives + 0.5) / ((~gaps).sum(axis=0) + 1))


def test_it_outlasts_saving_and_subsets_and_is_part_of_the_fingerprint(tmp_path):
    cohort, _, gaps = drawn(0)
    cohort.save(tmp_path)
    loaded = Cohort.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.uncharted, cohort.uncharted)
    assert cohort.fingerprint != replace(cohort, uncharted=cohort.uncharted[:0]).fingerprint
    cases, drugs = np.arange(CASES) > 4, np.arange(DRUGS) > 0
    fewer = loaded.keep_cases(cases).keep_drugs(drugs).uncharted
    assert fewer.to_numpy().tolist() == np.argwhere(gaps[cases][:, drugs]).tolist()
