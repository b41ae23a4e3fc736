"""Simulated folders read back as the cohort written, and the paper's draws on them."""

import pytest
from typer.testing import CliRunner

from drugrx.cli import app
from drugrx.data.mimic.simulated.folder import write_folder
from drugrx.data.synthetic import Synthetic
from drugrx.errors import InputError
from tests.data.mimic.folders import DRUG_RECORDS, make, outcomes, read, stay

EVERYONE = {"conditions": [], "size": None, "one_per_patient": False, "drugs": None}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    cohort, root = Synthetic(cases=400).read(), tmp_path_factory.mktemp("simulated")
    for version in (3, 4):
        write_folder(cohort, root / str(version), version)
    return cohort, root


@pytest.mark.parametrize(("version", "table"), DRUG_RECORDS)
def test_a_simulated_cohort_comes_back(written, version, table):
    cohort, root = written
    back = read(f"mimic{version}", root / str(version), drug_source=table, **EVERYONE)
    assert back.about.simulated
    assert back.drugs.equals(cohort.drugs)
    assert back.cases["insurance"].equals(cohort.cases["insurance"])
    assert (back.cases["age"] - cohort.cases["age"]).abs().max() <= 1
    columns = ["case", "drug", "count"]
    assert back.outcomes[columns].equals(cohort.outcomes[columns])
    if table != "emar":
        assert back.outcomes["amount"].tolist() == pytest.approx(
            cohort.outcomes["amount"], abs=0.01
        )


def test_the_mimic4_draw_is_balanced_with_one_admission_of_each_patient(written):
    folder, settings = written[1] / "4", {"size": 80, "attributes": ["diagnosis"], "drugs": 10}
    cohort = read("mimic4", folder, diagnoses=7, **settings)
    scored = cohort.cases.iloc[cohort.scored]
    assert scored["diagnosis"].value_counts().tolist() == [20] * 4
    assert scored["patient"].is_unique
    assert scored.index.equals(cohort.cases.drop_duplicates("patient", keep="last").index)
    assert cohort.events.loc[cohort.events["kind"] == "icd", "code"].nunique() == 7
    assert cohort.about.graph_events == ["icd"]
    assert set(read("mimic4", folder, seed=1, **settings).cases["case"]) != set(
        cohort.cases["case"]
    )

    everything = read("mimic4", folder, **settings | {"drugs": None, "history": False})
    takers = everything.drugs["drug"][everything.outcomes["drug"]].value_counts()
    assert sorted(takers[cohort.drugs["drug"]]) == sorted(takers[:10])


def test_the_mimic3_draw_takes_the_admission_diagnosis(written):
    cohort = read("mimic3", written[1] / "3", size=50, conditions=["sepsis"])
    assert cohort.cases["diagnosis"][cohort.scored].tolist() == ["sepsis"] * 50
    assert cohort.about.graph_events == []


def test_a_record_that_covers_few_admissions_still_fills_the_cohort(tmp_path):
    people = range(1, 201)
    make(
        tmp_path,
        4,
        patients=[{"subject_id": n} for n in people],
        admissions=[stay(n, 0, patient=n) for n in people],
        prescriptions=[{"hadm_id": n} for n in people if n % 10 == 0],
    )
    cohort = read("mimic4", tmp_path, conditions=[], size=15)
    assert not cohort.about.simulated
    assert len(outcomes(cohort)) == len(cohort.cases) == 15


@pytest.mark.parametrize("version", [3, 4])
def test_the_recipes_run_on_a_simulated_folder(written, version):
    folder = written[1] / str(version)
    assert len(read(f"mimic{version}_resistance", folder).drugs) == 4
    cohort = read(f"mimic{version}_antidiabetic", folder, codes=[], required=["glucose"])
    assert cohort.event_kinds == ["disease_history", "recent_drug"]


def test_a_folder_in_use_is_never_written_into(written, tmp_path):
    (tmp_path / "ADMISSIONS.csv.gz").write_text("real")
    with pytest.raises(InputError, match="not an empty folder"):
        write_folder(written[0], tmp_path, 3)
    assert (tmp_path / "ADMISSIONS.csv.gz").read_text() == "real"


def test_simulate_then_prepare_prints_the_flow(tmp_path):
    run, folder = CliRunner().invoke, tmp_path / "raw"
    assert run(app, ["simulate", "mimic3", str(folder), "--admissions", "60"]).exit_code == 0
    printed = run(app, ["prepare", "dataset=mimic3", f"dataset.path={folder}", "dataset.drugs=5"])
    for line in (
        "60  admissions: rows read",
        "60  cases",
        "5  drugs",
        "The simulated cohort is in",
    ):
        assert line in printed.output
