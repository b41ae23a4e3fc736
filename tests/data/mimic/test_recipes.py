"""The prescription and resistance recipes use only what was known before a case."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drugrx.data.mimic.past import facts_before
from tests.data.mimic.folders import at, events, make, outcomes, read, stay

moments = st.lists(st.tuples(st.integers(1, 3), st.integers(-20, 20)), min_size=1, max_size=25)


@given(moments, moments, st.integers(1, 30))
def test_facts_before_a_case_are_those_that_a_loop_finds(cases, facts, days):
    def frame(rows, name):
        patients, offsets = zip(*rows, strict=True)
        times = pd.to_datetime([at(offset) for offset in offsets])
        return pd.DataFrame({"patient": patients, "time": times, name: range(len(rows))})

    found = facts_before(frame(cases, "case"), frame(facts, "code"), days)
    assert set(found.itertuples(index=False, name=None)) == {
        (case, code, now - then)
        for case, (patient, now) in enumerate(cases)
        for code, (whose, then) in enumerate(facts)
        if whose == patient and 0 < now - then <= days
    }


def order(case, drug, day):
    return {"hadm_id": case, "drug": drug, "starttime": at(day), "startdate": at(day, hour=0)}


def code(case, icd, version=9):
    return {"hadm_id": case, "icd_code": icd, "icd9_code": icd, "icd_version": version}


@pytest.mark.parametrize("version", [3, 4])
def test_prescribing_history_comes_from_earlier_admissions_alone(tmp_path, version):
    make(
        tmp_path,
        version,
        admissions=[
            stay(9, -900),
            stay(10, 0),
            stay(11, 100, days=-1),
            stay(12, 200),
            stay(13, 700),
        ],
        diagnoses_icd=[code(9, "25001"), code(10, "25000"), code(11, "4019"), code(12, "4280")],
        prescriptions=[
            order(9, "Insulin", -900),
            order(10, "MetFORMIN (Glucophage)", -1),
            order(11, "Glyburide-Metformin", 100),
            order(11, "Insulin Syringe U-500", 100),
            order(12, "Nitroglycerin", 200),
            order(13, "Humalog", 700),
        ],
    )
    cohort = read(f"mimic{version}_antidiabetic", tmp_path)
    assert set(outcomes(cohort)) == {
        *(("10", "biguanide"), ("11", "biguanide"), ("11", "sulfonylurea"), ("13", "insulin"))
    }
    assert events(cohort) == {
        ("11", "recent_drug", "biguanide"),
        ("11", "disease_history", "ICD9:250"),
    }
    assert (cohort.about.holdout, cohort.about.clock) == ("patients", "per_patient")


def test_antihypertensive_classes_match_whole_words(tmp_path):
    names = [
        "Hydrochlorothiazide",
        "Lidocaine-Prilocaine",
        "Timolol Maleate",
        "Sacubitril-Valsartan",
    ]
    make(tmp_path, 4, prescriptions=[order(10, name, 181) for name in names])
    cohort = read("mimic4_antihypertensive", tmp_path, codes=[])
    assert cohort.drugs["drug"].tolist() == ["arb", "hydrochlorothiazide"]


def test_measurements_are_the_last_ones_known_before_the_admission(tmp_path):
    def lab(item, value, drawn, stored):
        return {"itemid": item, "valuenum": value, "charttime": drawn, "storetime": stored}

    def reading(name, value, day):
        return {"result_name": name, "result_value": value, "chartdate": at(day)[:10]}

    make(
        tmp_path,
        4,
        admissions=[stay(10, 100)],
        prescriptions=[order(10, "Insulin", 100)],
        labevents=[
            lab(50931, 90, at(50), at(50)),
            lab(50931, 140, at(99), at(99)),
            lab(50931, "", at(100, 5), at(100, 6)),
            lab(50931, 400, at(100, 7), at(100, 9)),
            lab(50931, 500, at(99, 9), at(99, 9)) | {"subject_id": 2},
            lab(50912, 1.1, at(5), at(5)),
        ],
        omr=[
            reading("Blood Pressure", "130/85", -500),
            reading("Blood Pressure", "190/110", 100),
            reading("Weight (Lbs)", "200", 20),
            reading("Weight (Lbs)", "2000", 30),
        ],
    )
    case = read("mimic4_antidiabetic", tmp_path, codes=[]).cases.iloc[0]
    assert case[["glucose", "systolic", "diastolic"]].tolist() == [140, 130, 85]
    assert case["weight"] == pytest.approx(90.72, abs=0.01)
    assert case[["creatinine", "height", "bmi"]].isna().all()


def result(specimen, day, antibiotic, meaning, **more):
    times = {"chartdate": at(day, 0), "charttime": at(day), "storetime": at(day + 2)}
    row = {"micro_specimen_id": specimen, "ab_name": antibiotic, "interpretation": meaning}
    return row | times | more


CULTURES = [
    result(1, 0, "CIPROFLOXACIN", "S"),
    result(1, 0, "CIPROFLOXACIN", "R", org_name="PROTEUS"),
    result(1, 0, "NITROFURANTOIN", "S"),
    result(2, 1, "CIPROFLOXACIN", "S"),
    result(3, 20, "NITROFURANTOIN", "I"),
    result(3, 20, "CIPROFLOXACIN", "P"),
    result(4, 19, "NITROFURANTOIN", "R", spec_type_desc="SPUTUM", org_name="SERRATIA"),
]
TWO = {"antibiotics": ["ciprofloxacin", "nitro*"], "preference": [], "second_line": []}


def test_a_culture_knows_only_results_and_codes_that_were_back(tmp_path):
    make(
        tmp_path,
        4,
        admissions=[stay(10, -40), stay(11, 15, days=10, race="ASIAN"), stay(12, 50, race="OTHER")],
        diagnoses_icd=[code(10, "N390", 10), code(11, "A419", 10)],
        prescriptions=[order(11, "CefTRIAXone", 16), order(11, "Meropenem", 21)],
        microbiologyevents=CULTURES,
    )
    cohort = read("mimic4_resistance", tmp_path, **TWO)
    assert outcomes(cohort, "label") == {
        ("1", "ciprofloxacin"): True,
        ("1", "nitrofurantoin"): False,
        ("3", "nitrofurantoin"): True,
    }
    assert events(cohort) == {
        ("1", "30-90 days", "diagnosis ICD10:N39"),
        ("3", "30-90 days", "diagnosis ICD10:N39"),
        ("3", "14-30 days", "organism escherichia coli"),
        ("3", "14-30 days", "organism proteus"),
        ("3", "14-30 days", "resistant to ciprofloxacin"),
        ("3", "0-7 days", "prescribed cephalosporin"),
    }
    assert cohort.cases["ethnicity"].tolist() == ["WHITE", "ASIAN"]
    assert cohort.cases["setting"].tolist() == ["outpatient", "inpatient"]
    assert (cohort.about.target, cohort.about.absent) == ("resistance", "unknown")


def test_mimic3_waits_some_days_for_each_result(tmp_path):
    make(tmp_path, 3, microbiologyevents=CULTURES)
    soon = read("mimic3_resistance", tmp_path, intermediate="susceptible", **TWO)
    assert list(outcomes(soon, "label").values()) == [True, False, False]
    assert ("1 2150-01-21T08:00 URINE", "resistant to ciprofloxacin") in events(soon, "14-30 days")
    assert len(read("mimic3_resistance", tmp_path, result_days=30, **TWO).cases) == 1
