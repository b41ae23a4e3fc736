import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score
from statsmodels.stats.multitest import multipletests

from drugrx.clinical import audit
from drugrx.clinical.equity import POOLED, compare_use
from drugrx.runs.store import Run
from tests.clinical.disparities import cohort_with
from tests.clinical.hospital import simulate, train_on


def test_a_planted_disparity_is_found_and_no_other():
    table = compare_use(cohort_with(-1.5, seed=0), ["insurance"])
    first = table.iloc[0]
    assert (first["subgroup"], first["drug"], first["discovery"]) == ("medicaid", "drug 0", True)
    assert first["ratio_low"] < first["ratio"] < first["ratio_high"] < 1
    assert set(table.loc[table["discovery"], "drug"]) == {"drug 0"}
    np.testing.assert_allclose(table["q"], multipletests(table["p"], method="fdr_bh")[1])


def test_confounding_readmissions_and_rare_drugs_make_no_false_discoveries():
    tables = [compare_use(cohort_with(0, seed, 500), ["insurance"], 0.1) for seed in range(40)]
    assert np.mean([table["discovery"].any() for table in tables]) <= 0.1
    cells = pd.concat(tables)
    excluded = (cells["ratio_low"] > 1) | (cells["ratio_high"] < 1)
    assert 0.01 < excluded.mean() <= 0.05 and (excluded == (cells["p"] < 0.05)).all()


def test_small_subgroups_are_pooled_by_patients_not_admissions():
    cohort = cohort_with(0, seed=0)
    patient = cohort.cases["patient"].astype(int)
    faith = np.select([patient < 10, patient < 16, patient < 27], ["a", "b", "c"], None)
    cohort = replace(cohort, cases=cohort.cases.assign(religion=pd.Categorical(faith)))
    sizes = compare_use(cohort, ["religion"]).groupby("subgroup")["patients"].first()
    assert (faith == "a").sum() > 11
    assert sizes.to_dict() == {POOLED: 16, "c": 11, "(missing)": 873}


@pytest.mark.parametrize("protected", ["true", "false"])
def test_a_run_shows_the_disparity_whether_or_not_it_used_the_attribute(tmp_path, protected):
    tables = simulate(1500, 0)
    settings = ["model=logistic", "holdout=patients", f"subset.protected={protected}"]
    run = train_on(tmp_path, tables, *settings)
    found, cases = audit(run), tables["cases"].set_index("case")
    row = found.use.set_index(["subgroup", "drug"]).loc["public", "heparin"]
    public = cases.index[cases["insurance"] == "public"]
    treated = tables["administrations"].query("drug == 'heparin'")["case"]
    assert row["discovery"] and row["observed"] == treated.isin(public).sum()
    assert row["expected"] == pytest.approx(len(public) * len(treated) / len(cases), rel=0.01)

    cells = Run.open(run).predictions().query("part == 'test' and case in @public")
    yes = cells["score"] >= Run.open(run).assessment.threshold[0]
    (_, false_positive), (false_negative, _) = confusion_matrix(
        cells["label"], yes, normalize="true"
    )
    errors = found.errors.set_index("subgroup").loc["public"]
    assert errors[["false_positive_rate", "false_negative_rate", "auc"]].tolist() == pytest.approx(
        [false_positive, false_negative, roc_auc_score(cells["label"], cells["score"])]
    )
    assert errors["false_negative_low"] < false_negative < errors["false_negative_high"]


def test_the_command_writes_tables_and_a_plot_and_needs_the_cohort(drugrx, tmp_path, results):
    run = train_on(tmp_path, simulate(800, 0), "model=popularity")
    code, out, err = drugrx("equity", run.name[:8], "--attribute", "age", "--csv")
    table = pd.read_csv(io.StringIO(out))
    assert code == 0 and err.count("research tool") == 1
    assert table["subgroup"].nunique() == 4 and table["drug"][0] == "digoxin"
    folder = results / "equity" / run.name
    assert (folder / "use.csv").read_text() == out
    assert (folder / "equity.png").read_bytes().startswith(b"\x89PNG")
    assert "Did you mean 'insurance'" in drugrx("equity", run, "--attribute", "insurence")[0]
    shutil.rmtree(results / "cohorts")
    assert "drugrx prepare dataset=tables" in drugrx("equity", run)[0]


def test_a_drug_that_one_subgroups_record_does_not_chart_is_no_disparity():
    cohort = cohort_with(0, seed=0)
    rows = np.flatnonzero(cohort.cases["insurance"] == "medicaid")[::2]
    lost = cohort.outcomes["case"].isin(rows) & (cohort.outcomes["drug"] == 0)
    misread = replace(cohort, outcomes=cohort.outcomes[~lost])
    assert compare_use(misread, ["insurance"])["discovery"].any()
    marked = replace(misread, uncharted=pd.DataFrame({"case": rows, "drug": 0}))
    assert not compare_use(marked, ["insurance"])["discovery"].any()
