"""The quirks of MIMIC's files, each on a folder small enough to work out by eye."""

import csv
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drugrx.data.flow import FlowStep
from drugrx.data.mimic.doses import parse_dose
from tests.data.mimic.folders import at, events, make, outcomes, read, read_csv, stay, write_csv


def test_the_full_release_and_the_demo_are_spelled_differently(tmp_path):
    demo = make(tmp_path / "demo", 3)
    for file in demo.iterdir():
        rows = read_csv(demo, file.stem)
        lines = [[name.upper() for name in rows[0]], *(row.values() for row in rows)]
        write_csv(tmp_path / "full" / f"{file.stem.upper()}.csv.gz", lines, quoting=csv.QUOTE_ALL)
    assert read("mimic3", tmp_path / "full").fingerprint == read("mimic3", demo).fingerprint


def test_release_1_has_ethnicity_and_a_core_module(tmp_path):
    newer, older = make(tmp_path / "2.2", 4), make(tmp_path / "1.0", 4)
    (older / "core").mkdir()
    for name in ("patients.csv", "admissions.csv"):
        moved = (older / "hosp" / name).rename(older / "core" / name)
        moved.write_text(moved.read_text().replace(",race,", ",ethnicity,"))
    assert read("mimic4", older).cases["ethnicity"].tolist() == ["WHITE"]
    assert read("mimic4", older).fingerprint == read("mimic4", newer).fingerprint


def test_a_download_is_found_beneath_the_path(tmp_path):
    make(tmp_path / "physionet.org" / "files" / "mimiciv" / "3.1", 4)
    assert outcomes(read("mimic4", tmp_path)) == {("10", "heparin"): 1}


@pytest.mark.parametrize(
    ("born", "age"),
    [("1850-07-01", 90), ("2100-07-01", 50), ("2100-07-02", 49), ("2061-01-01", 89)],
)
def test_mimic3_ages_are_whole_years_up_to_90(tmp_path, born, age):
    make(tmp_path, 3, patients=[{"dob": f"{born} 00:00:00"}])
    assert read("mimic3", tmp_path).cases["age"].tolist() == [age]


def test_mimic4_ages_follow_the_anchor_year(tmp_path):
    make(tmp_path, 4, admissions=[stay(9, -400), stay(10, 1200)])
    assert read("mimic4", tmp_path).cases["age"].tolist() == [48, 53]


def test_rewritten_orders_are_dropped_whatever_their_cancel_reason(tmp_path):
    rewritten = {"itemid": 221906, "statusdescription": "Rewritten"}
    rows = [rewritten | {"cancelreason": 0}, rewritten | {"cancelreason": 2}]
    cohort = read("mimic3", make(tmp_path, 3, inputevents_mv=rows))
    assert outcomes(cohort) == {("10", "heparin"): 1}
    assert FlowStep("dropped", "dropped, rewritten", 2, "inputevents_mv") in cohort.about.flow


def test_a_drug_is_one_node_in_carevue_and_metavision(tmp_path):
    make(
        tmp_path,
        3,
        admissions=[stay(10, 0), stay(11, 900)],
        inputevents_cv=[{"itemid": 30047}],
        inputevents_mv=[{"itemid": 221906, "hadm_id": 11}],
    )
    assert set(outcomes(read("mimic3", tmp_path))) == {(n, "norepinephrine") for n in ("10", "11")}


@pytest.mark.parametrize(
    ("items", "drugs"),
    [
        (None, ["heparin", "norepinephrine"]),
        ([], ["heparin", "kphos", "norepinephrine"]),
        ([30025, "40000-49999"], ["heparin", "kphos"]),
        (["medications"], ["norepinephrine"]),
    ],
)
def test_the_choice_of_items_is_a_setting(tmp_path, items, drugs):
    listed = [
        {"itemid": 30025, "label": "Heparin"},
        {"itemid": 40001, "label": "KPhos"},
        {"itemid": 221906, "label": "Norepinephrine", "category": "Medications"},
    ]
    rows = {"inputevents_cv": listed[:2], "inputevents_mv": [listed[2] | {"hadm_id": 11}]}
    make(tmp_path, 3, admissions=[stay(10, 0), stay(11, 50)], d_items=listed, **rows)
    cohort = read("mimic3", tmp_path, **({} if items is None else {"items": items}))
    assert cohort.drugs["drug"].tolist() == drugs


def test_a_row_without_an_amount_is_still_counted(tmp_path):
    rows = [{"amount": 7, "amountuom": "U"}, {}]
    cohort = read(
        "mimic3", make(tmp_path, 3, inputevents_cv=rows, inputevents_mv=[{"itemid": 221906}])
    )
    assert outcomes(cohort) == {("10", "heparin"): 2, ("10", "norepinephrine"): 1}
    assert outcomes(cohort, "amount")["10", "heparin"] == 7
    assert math.isnan(outcomes(cohort, "amount")["10", "norepinephrine"])


def test_unlike_units_are_never_added(tmp_path):
    doses = [
        ("1-2", "mg"),
        ("5,000", "mcg"),
        ("0.5", "gm"),
        ("3", "TAB"),
        ("40", "mL"),
        ("?", "mg"),
    ]
    rows = [{"dose_val_rx": dose, "dose_unit_rx": unit} for dose, unit in doses]
    cohort = read("mimic4", make(tmp_path, 4, prescriptions=rows))
    assert outcomes(cohort, "amount") == {("10", "heparin"): 1.5 + 5 + 500}
    assert outcomes(cohort) == {("10", "heparin"): 6}


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_doses_are_read_with_thousands_and_ranges(low, high):
    assert parse_dose(f"{low:,}") == parse_dose(str(low)) == low
    assert parse_dose(f"{low / 4:,}-{high}") == (low / 4 + high) / 2
    assert math.isnan(parse_dose(f"{low},5"))


def test_codes_keep_their_zeros_and_their_version(tmp_path):
    codes = [("0389", 9), ("00845", 9), ("E8500", 9), ("E8500", 10), ("XYZ99   ", 10)]
    rows = [{"icd_code": code, "icd_version": version} for code, version in codes]
    orders = [{"ndc": "0"}, {"ndc": "00006494300"}, {"ndc": "0", "drug": "Insulin"}]
    cohort = read("mimic4", make(tmp_path, 4, diagnoses_icd=rows, prescriptions=orders))
    assert {code for _, code in events(cohort, "icd")} == {
        *("ICD9:0389", "ICD9:00845", "ICD9:E8500", "ICD10:E8500", "ICD10:XYZ99")
    }
    assert outcomes(cohort) == {("10", "heparin"): 2, ("10", "insulin"): 1}


def test_a_condition_needs_the_right_version_of_its_code(tmp_path):
    rows = [{"icd_code": "A419", "icd_version": 10}, {"hadm_id": 11, "icd_code": "A419"}]
    stays, orders = [stay(10, 0), stay(11, 50)], [{}, {"hadm_id": 11}]
    make(tmp_path, 4, admissions=stays, diagnoses_icd=rows, prescriptions=orders)
    assert read("mimic4", tmp_path).cases["case"].tolist() == ["10"]


def test_an_item_missing_from_the_dictionary_keeps_its_rows(tmp_path):
    drugs = read("mimic3", make(tmp_path, 3, inputevents_mv=[{"itemid": 229999}])).drugs
    assert drugs["drug"].tolist() == ["heparin", "item 229999"]
    assert drugs["name"].isna().tolist() == [False, True]


def test_spellings_of_a_name_are_one_drug_and_diluents_are_a_setting(tmp_path):
    names = ["NORepinephrine", " Norepinephrine ", "Norepinephrine  (Levophed)", "Norepi"]
    rows = [*({"drug": name} for name in names), {"drug": "D5W", "drug_type": "BASE"}]
    make(tmp_path, 4, prescriptions=rows)
    assert outcomes(read("mimic4", tmp_path)) == {
        ("10", "norepinephrine"): 3,
        ("10", "norepi"): 1,
    }
    cohort = read("mimic4", tmp_path, diluents=True, synonyms={"Norepinephrine": ["norepi"]})
    assert outcomes(cohort) == {("10", "norepinephrine"): 4, ("10", "dextrose 5%"): 1}


def test_a_stop_before_the_start_is_kept_and_counted(tmp_path):
    rows = [{"starttime": at(2), "stoptime": at(1)}, {"starttime": at(1)}]
    cohort = read("mimic4", make(tmp_path, 4, prescriptions=rows))
    assert outcomes(cohort) == {("10", "heparin"): 2}
    assert [s.rows for s in cohort.about.flow if "stop precedes start" in s.text] == [1]


def test_an_admission_that_emar_does_not_cover_is_no_negative(tmp_path):
    refused = ["Not Given", "Not Started", "Hold Dose", "Stopped", ""]
    make(
        tmp_path,
        4,
        admissions=[stay(10, 0), stay(11, 50), stay(12, 100)],
        emar=[
            {"event_txt": "Delayed Administered"},
            *({"hadm_id": 11, "event_txt": e} for e in refused),
        ],
    )
    cohort = read("mimic4", tmp_path, drug_source="emar", conditions=[], one_per_patient=False)
    assert cohort.cases["case"].tolist() == ["10", "11"]
    assert outcomes(cohort) == {("10", "heparin"): 1}


def test_admissions_are_ordered_by_time_and_rows_without_one_are_counted(tmp_path):
    stays = [stay(10, 300), stay(30, 0), stay(20, 100), stay(5, 400)]
    orders = [{}, {"hadm_id": 30}, {"hadm_id": 5}, {"hadm_id": ""}, {"hadm_id": 77}]
    cohort = read("mimic4", make(tmp_path, 4, admissions=stays, prescriptions=orders))
    assert cohort.cases["case"].tolist() == ["30", "20", "10"]
    assert cohort.cases["history_only"].tolist() == [True, True, False]
    assert set(outcomes(cohort)) == {("30", "heparin"), ("10", "heparin")}
    assert (
        FlowStep("dropped", "dropped, admission empty or unknown", 2, "prescriptions")
        in cohort.about.flow
    )
