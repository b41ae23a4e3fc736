"""Placeholders such as 99999 are named, and do not set a column's scale."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from drugrx.commands.prepare import prepare_for_launch
from drugrx.data.cache import prepare_with_flow
from drugrx.data.cohort import Cohort
from drugrx.data.drugs.knowledge import Knowledge
from drugrx.data.tables import Tables
from drugrx.evaluation.schema import Schema
from drugrx.runs.store import Run
from tests.clinical import hospital

N = 2000
COLUMNS = {
    "ordinary": lambda rng: rng.normal(64, 15, N).clip(18, 100).round(),
    "skewed": lambda rng: rng.lognormal(0, 1, N),
    "mostly zero": lambda rng: (rng.random(N) < 0.03) * rng.integers(1, 30, N),
    "binary": lambda rng: rng.random(N) < 0.5,
    "rare flag": lambda rng: np.arange(N) > N - 12,
    "two units": lambda rng: rng.normal(1, 0.2, N) * np.where(rng.random(N) < 0.3, 88, 1),
    "with gaps": lambda rng: np.where(rng.random(N) < 0.8, np.nan, rng.normal(0, 1, N)),
}
columns, seeds = st.sampled_from(list(COLUMNS.values())), st.integers(0, 1000)


def scale(values):
    cases = pd.DataFrame({"case": range(len(values)), "x": np.asarray(values, float)})
    cohort = Cohort.build(cases, pd.DataFrame({"case": [], "drug": []}))
    schema = Schema.fit(cohort, np.arange(len(values)), np.arange(0), Knowledge())
    return *schema.means, *schema.spreads


@given(columns, seeds)
def test_a_clean_column_has_its_plain_mean_and_sd(column, seed):
    values = column(np.random.default_rng(seed))
    assert scale(values) == pytest.approx((np.nanmean(values), np.nanstd(values)))


@given(
    columns, seeds, st.lists(st.sampled_from([99999, -9999, 9999, 1e12]), min_size=1, max_size=4)
)
def test_placeholders_leave_the_scale_as_it_was(column, seed, placeholders):
    values = column(np.random.default_rng(seed))
    expected = np.nanmean(values), np.nanstd(values)
    assert scale([*values, *placeholders]) == pytest.approx(expected)


def test_a_placeholder_may_be_common():
    ages = COLUMNS["ordinary"](np.random.default_rng(0))
    assert scale([*ages, *[999] * 800]) == pytest.approx((ages.mean(), ages.std()))


@pytest.fixture
def slipped():
    tables = hospital.simulate(N, 0)
    tables["cases"].loc[[3, 500, 900, 1500], "age"] = 99999
    return tables


@pytest.mark.parametrize("model", ["logistic", "masked"])
def test_a_model_still_learns_from_age(tmp_path, slipped, model):
    run = Run.open(hospital.train_on(tmp_path, slipped, f"model={model}", "holdout=patients"))
    digoxin = Schema.load(run.path / "schema.json").drugs.index("digoxin")
    cases, given = slipped["cases"], slipped["administrations"].query("drug == 'digoxin'")
    by_age_alone = roc_auc_score(cases["case"].isin(given["case"]), cases["age"])
    assert run.assessment.per_drug["auc"][digoxin] > by_age_alone - 0.06 > 0.75


def test_the_flow_and_the_launcher_name_them(tmp_path, slipped, capsys):
    hospital.save(tmp_path, **slipped)
    source = Tables(path=str(tmp_path))
    [step] = [step for step in prepare_with_flow(source).flow if step.kind == "extreme"]
    assert (step.column, step.rows) == ("age", 4)
    prepare_for_launch(source)
    assert "column 'age': 99999 is far from the rest" in capsys.readouterr().err
