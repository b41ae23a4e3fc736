"""New cases come in every shape that training takes."""

import pandas as pd
import pytest

from drugrx.clinical import Advisor
from drugrx.errors import InputError
from tests.clinical.hospital import save, simulate, train_on
from tests.data.exports import omop_tables


@pytest.fixture(scope="module")
def new():
    tables = simulate(40, 2)
    given = tables["administrations"]
    wide = pd.crosstab(given["case"], given["drug"]).reindex(tables["cases"]["case"], fill_value=0)
    return tables["cases"], given, wide.reset_index(), tables["events"]


def advice(advisor, *files):
    return advisor.predict(advisor.read(*files)).table


def test_every_shape_gets_the_same_advice(advisor, new, tmp_path):
    cases, given, wide, events = new
    long = save(tmp_path / "long", cases=cases, administrations=given, events=events)
    expected = advice(advisor, *long)
    own_file = save(tmp_path / "wide", cases=cases, drugs=wide, codes=events.drop(columns="kind"))
    (together,) = save(tmp_path / "together", ward=cases.merge(wide))
    (tmp_path / "parts").mkdir()
    cases[:9].to_parquet(tmp_path / "parts/0.parquet")
    cases[9:].to_parquet(tmp_path / "parts/1.parquet")
    halves = save(tmp_path / "halves", first=events[:5], second=events[5:])
    for files in (
        [tmp_path / "long"],
        own_file,
        [together, None, long[2]],
        [tmp_path / "parts", long[1], halves],
    ):
        pd.testing.assert_frame_equal(advice(advisor, *files), expected)


def test_a_column_of_statuses_stops_a_review(moved_run, new, tmp_path, drugrx):
    cases, given, *_ = new
    given = given.assign(action=["Refused"] + ["Given"] * (len(given) - 1))
    files = save(tmp_path, cases=cases, administrations=given)
    message, *_ = drugrx("review", moved_run, *files)
    assert "'action' (Given, Refused)" in message and "--ignore" in message
    assert not drugrx("review", moved_run, *files, "--ignore", "action")[0]
    assert "no given drug" in drugrx("review", moved_run, files[0])[0]


def test_a_top_coded_age_of_one_patient(advisor):
    coded, plain = (advisor.case({"age": age}).records.numbers for age in ("> 89", 90))
    assert coded == plain


def test_an_export_is_read_with_the_settings_of_training(tmp_path):
    tables, omop = simulate(300, 0), omop_tables()
    visits = tables["cases"].assign(visit_occurrence_id=range(300), person_id=range(300))
    people = omop["person"].sample(300, replace=True, random_state=0).assign(person_id=range(300))
    given = tables["administrations"].merge(visits)
    export = {
        "person": people.assign(year_of_birth=2020 - visits["age"].to_numpy()),
        "visit_occurrence": omop["visit_occurrence"][:1]
        .drop(columns=["visit_occurrence_id", "person_id"])
        .merge(visits[["visit_occurrence_id", "person_id"]], "cross"),
        "drug_exposure": given[["visit_occurrence_id"]].assign(
            drug_concept_id=901 + pd.factorize(given["drug"])[0]
        ),
        "concept": omop["concept"],
    }
    advisor = Advisor(
        train_on(
            tmp_path / "old",
            export,
            "model=logistic",
            "subset.protected=false",
            "holdout=patients",
            dataset="omop",
        )
    )
    del omop["condition_occurrence"]
    save(tmp_path / "new", **omop)
    for files in (["new"], ["new/visit_occurrence.csv", "new/drug_exposure.csv"]):
        cases = advisor.read(*(tmp_path / file for file in files))
        assert list(cases.ids) == ["10", "11", "12"]
        assert cases.records.numbers[:, 0].tolist() == [70, 71, 40]
        on_record = [advisor.schema.drugs[column] for column in cases.records.given.indices]
        assert on_record == ["aspirin", "aspirin", "903"]
    with pytest.raises(InputError, match="has no column 'age'"):
        advisor.read(*save(tmp_path / "alone", visit_occurrence=omop["visit_occurrence"]))


def test_new_cultures_may_still_hold_their_results(tmp_path):
    cases = simulate(200, 0)["cases"].drop(columns="insurance")
    wide = cases.assign(NIT=["R", "S"] * 100, CIP=["S", "S", "R", "I"] * 50)
    advisor = Advisor(train_on(tmp_path / "old", {"isolates": wide}, "model=logistic"))
    long = wide.melt(list(cases), var_name="drug", value_name="label")
    bare, *others = save(tmp_path / "new", bare=cases, wide=wide, long=long)
    expected = advisor.recommend(advisor.read(bare)).table
    for file in others:
        pd.testing.assert_frame_equal(advisor.recommend(advisor.read(file)).table, expected)
