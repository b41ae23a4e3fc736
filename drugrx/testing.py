"""The tests that every configured model has to pass: `pytest --pyargs drugrx.testing`.

With DRUGRX_CONF naming a folder that holds `model/mine.yaml`, they cover that model too.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drugrx.data.cohort import Cohort
from drugrx.data.synthetic import Synthetic
from drugrx.errors import UnsuitedError
from drugrx.evaluation.assessment import assess
from drugrx.evaluation.folds import Fold
from drugrx.evaluation.schema import Schema
from drugrx.evaluation.splits import TEST, Holdout, Protocol, assign, cell_numbers
from drugrx.models.base import Model, Session
from drugrx.runs.planning.config import build, options, points

HOLDOUTS = ("pairs", "patients", "time")
BRIEF = 2  # epochs, where it does not matter how much is learned
every_model = pytest.mark.parametrize("name", options("model"))
every_holdout = pytest.mark.parametrize("holdout", HOLDOUTS)


@cache
def configured(name: str) -> Model:
    return build(points([f"model={name}"])[0].config["model"], Model, "model")


def fitted(name: str, fold: Fold, epochs: int | None = None, device: str = "cpu") -> Model:
    settings = {"epochs": epochs} if epochs and hasattr(configured(name), "epochs") else {}
    model = replace(configured(name), **settings)
    try:
        model.check(fold.task)
    except UnsuitedError as reason:
        pytest.skip(str(reason))
    model.fit(fold.task, Session(seed=1, device=device))
    return model


def fold_of(cohort: Cohort, holdout: Holdout) -> Fold:
    return Fold.of(cohort, assign(cohort, Protocol(holdout=holdout)))


def measures(model: Model, fold: Fold) -> dict:
    val, test = model.score(fold.task.val.records), model.score(fold.test.records)
    return assess(fold, val, test, "accuracy").metrics


@cache
def small_cohort() -> Cohort:
    return Synthetic(cases=200, drugs=10, drugs_per_case=3).read()


@cache
def _briefly_fitted(name: str, holdout: Holdout) -> tuple[Model, Fold]:
    fold = fold_of(small_cohort(), holdout)
    return fitted(name, fold, BRIEF), fold


def _with_other_test_outcomes(cohort: Cohort, cells: np.ndarray) -> Cohort:
    """These cells get the opposite label, and counts and amounts that would stand out."""
    present = cell_numbers(cohort)
    case, drug = np.divmod(np.setdiff1d(cells, present), len(cohort.drugs))
    added = pd.DataFrame({"case": case, "drug": drug, "label": True, "count": 99, "amount": 1e6})
    outcomes = pd.concat([cohort.outcomes[~np.isin(present, cells)], added])
    outcomes = outcomes.astype(cohort.outcomes.dtypes).sort_values(["case", "drug"])
    return replace(cohort, outcomes=outcomes.reset_index(drop=True))


@every_holdout
@every_model
def test_a_second_fit_with_other_test_outcomes_gives_the_same_scores(
    name: str, holdout: Holdout
) -> None:
    """Shows both that no test label, count or amount is used, and that a seed fixes the result."""
    cohort, (model, fold) = small_cohort(), _briefly_fitted(name, holdout)
    assignment, drugs = assign(cohort, Protocol(holdout=holdout)), len(cohort.drugs)
    cells = assignment.of(TEST)
    if holdout != "pairs":
        cells = (cells[:, None] * drugs + np.arange(drugs)).ravel()
    changed = Fold.of(_with_other_test_outcomes(cohort, cells), assignment)
    assert (changed.test.cells()[2] != fold.test.cells()[2]).all()

    again = fitted(name, changed, BRIEF)
    assert np.array_equal(again.score(changed.task.val.records), model.score(fold.task.val.records))
    # Where whole cases are held out, a patient's earlier test case is rightly history to a later.
    first = ~cohort.cases["patient"].iloc[fold.rows["test"]].duplicated().to_numpy()
    rows = slice(None) if holdout == "pairs" else first
    scores, others = model.score(fold.test.records), again.score(changed.test.records)
    assert np.array_equal(others[rows], scores[rows])


@every_holdout
@every_model
def test_a_loaded_model_scores_a_case_alone_as_the_fitted_one_did_among_others(
    name: str, holdout: Holdout, tmp_path: Path
) -> None:
    model, fold = _briefly_fitted(name, holdout)
    records, loaded = fold.test.records, replace(model)
    scores = model.score(records)
    assert 0 <= scores.min() <= scores.max() <= 1
    model.save(tmp_path)
    records.schema.save(tmp_path / "schema.json")
    loaded.load(tmp_path, Schema.load(tmp_path / "schema.json"))
    np.testing.assert_allclose(loaded.score(records), scores, atol=1e-6)
    for row in (0, int(np.argmax(np.diff(records.history.indptr)))):
        alone = records[np.array([row])].sealed()
        np.testing.assert_allclose(loaded.score(alone)[0], scores[row], atol=1e-4)


@every_model
def test_a_case_of_which_nothing_is_known_gets_probabilities(name: str) -> None:
    model, fold = _briefly_fitted(name, "patients")
    nobody = Cohort.build(pd.DataFrame({"case": ["a"]}), pd.DataFrame({"case": [], "drug": []}))
    nothing = np.zeros(0, bool)
    scores = model.score(type(fold.test.records).of(nobody, fold.task.schema, nothing, nothing))
    assert scores.shape == (1, 10) and 0 <= scores.min() <= scores.max() <= 1


@every_model
def test_random_edges_score_chance(name: str) -> None:
    cohort, rng = Synthetic(cases=400, drugs=20).read(), np.random.default_rng(0)
    case, drug = np.nonzero(rng.random((400, 20)) < 0.25)
    doses = rng.integers(1, 9, len(case)).astype(np.float32)
    edges = {"case": case, "drug": drug, "label": True, "count": doses, "amount": 10 * doses}
    fold = fold_of(replace(cohort, outcomes=pd.DataFrame(edges)), "pairs")
    assert measures(fitted(name, fold, 10), fold)["auc_roc"] == pytest.approx(0.5, abs=0.06)


@every_holdout
@every_model
def test_it_learns_planted_structure(name: str, holdout: Holdout) -> None:
    fold = fold_of(Synthetic(cases=800, drugs=16, drugs_per_case=4).read(), holdout)
    model = fitted(name, fold)
    found = measures(model, fold)
    assert found["auc_roc"] > 0.65
    reads_only_drugs = name.startswith(("popularity", "ease"))
    if not reads_only_drugs:
        assert found["auc_per_drug"] > 0.55, "it should tell cases apart, and not only drugs"
