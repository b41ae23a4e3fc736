"""The published data sets, on small made-up files and, where they are at hand, the real ones."""

import csv
import gzip
from collections import Counter

import pandas as pd
import pytest

from drugrx.data.sources import armd, diabetes130, paper
from drugrx.data.sources.amr_uti import AmrUti
from drugrx.errors import InputError
from tests.data.amr_uti_files import write_amr_uti


def cells(cohort, column="label"):
    table = cohort.outcomes
    pairs = zip(
        cohort.cases["case"][table["case"]], cohort.drugs["drug"][table["drug"]], strict=True
    )
    return dict(zip(pairs, table[column], strict=True))


def events(cohort):
    table = cohort.events
    return set(zip(cohort.cases["case"][table["case"]], table["kind"], table["code"], strict=True))


def rows_of(file):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt") as text:
        return list(csv.DictReader(text))


@pytest.fixture
def graph(tmp_path):
    sheets = dict.fromkeys(paper.EDGE_FILES.values(), {"source": [1, 0], "target": [3, 10]})  # noqa: RUF024
    sheets["PATIENTS.xlsx"] = {"ID": [0, 1], "AGE": [47, 23]}
    sheets["ITEM.xlsx"] = {"ID": [0, 10, 2]}
    sheets["PIT.xlsx"] = {"source": [0], "target": [2], "COUNT": [3], "AMOUNT": [-5], "COUNTF": [9]}
    for name, columns in sheets.items():
        pd.DataFrame(columns).to_excel(tmp_path / name, index=False)
    return tmp_path


def test_paper_keeps_patients_and_drugs_without_an_edge(graph):
    cohort = paper.Paper(path=str(graph)).read()
    assert cohort.cases[["age", "religion"]].to_dict("list") == {
        "age": [47, 23],
        "religion": ["10", "3"],
    }
    assert list(cohort.drugs["drug"]) == ["0", "2", "10"]
    assert cohort.drugs["name"].isna().all()
    assert (cells(cohort, "count"), cells(cohort, "amount")) == ({("0", "2"): 3}, {("0", "2"): -5})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "has no PG.xlsx"),
        (lambda file: file.write_bytes(file.read_bytes()[:900]), "PG.xlsx is damaged"),
        (lambda file: file.write_bytes(b""), "PG.xlsx is damaged"),
        (
            lambda file: pd.DataFrame({"source": [0, 1]}).to_excel(file),
            "PG.xlsx is damaged.*target",
        ),
        (lambda file: pd.DataFrame({"source": [0], "target": [1]}).to_excel(file), "one row for"),
    ],
)
def test_paper_names_a_missing_or_damaged_file(graph, damage, message):
    damage(graph / "PG.xlsx")
    with pytest.raises(InputError, match=message):
        paper.Paper(path=str(graph)).read()


def test_real_paper(real_data):
    real_data("paper")
    cohort = paper.Paper().read()
    assert (len(cohort.cases), len(cohort.drugs), len(cohort.outcomes)) == (4000, 92, 18831)
    assert list(cohort.outcomes[["case", "drug"]].nunique()) == [2409, 81]
    assert (cohort.outcomes["amount"] <= 0).sum() == 324
    assert cohort.attributes == sorted(["age", *paper.EDGE_FILES])


@pytest.fixture
def encounters(tmp_path):
    plain = dict.fromkeys([*diabetes130.CATEGORIES, *diabetes130.DIAGNOSES, "weight"], "?")
    plain |= dict.fromkeys(diabetes130.TESTS, "None")
    plain |= dict.fromkeys([*diabetes130.PAST_YEAR, *diabetes130.STAY, "patient_nbr"], 1)
    plain |= dict.fromkeys(diabetes130.MEDICINES, "No")
    plain |= {"age": "[60-70)", "diabetesMed": "Yes", "num_medications": 3}
    rows = [
        {"encounter_id": 100, "insulin": "Steady", "diag_1": "V58"},
        {"encounter_id": 9, "glyburide-metformin": "Up", "diag_1": "38", "diag_2": "250.83"},
        {"encounter_id": 20, "diag_1": "428"},
        {"encounter_id": 50, "patient_nbr": 2, "insulin": "Down", "weight": ">200"},
    ]
    pd.DataFrame([plain | row for row in rows]).to_csv(tmp_path / diabetes130.FILE, index=False)
    return tmp_path


def test_diabetes130_history_looks_only_back(encounters):
    cohort = diabetes130.Diabetes130(path=str(encounters)).read()
    assert list(cohort.cases["case"]) == ["9", "20", "100", "50"]
    assert list(cohort.scored) == [0, 2, 3]
    assert set(cells(cohort)) == {
        *(("9", "Biguanides"), ("9", "Sulfonylureas"), ("100", "Insulin"), ("50", "Insulin"))
    }
    assert events(cohort) == {
        *(("20", "recent_drug", code) for code in ["Biguanides", "Sulfonylureas"]),
        ("20", "recent_dose", "glyburide-metformin Up"),
        *(("20", "disease_history", code) for code in ["038", "250"]),
        *(("100", "disease_history", code) for code in ["038", "250", "428"]),
    }
    assert list(cohort.cases.loc[3, ["age", "weight"]]) == [65, 200]
    assert not {"hba1c", "glucose", "diagnosis", "time_in_hospital"} & set(cohort.attributes)
    assert cohort.cases["ethnicity"].isna().all()


def test_diabetes130_features_do_not_depend_on_the_cases_own_drugs(encounters):
    source = diabetes130.Diabetes130(path=str(encounters), whole_stay=True)
    before = source.read()
    rows = pd.read_csv(encounters / diabetes130.FILE, dtype=str, keep_default_na=False)
    rows.loc[0, ["acarbose", "diabetesMed", "num_medications"]] = ["Up", "No", "9"]
    rows.to_csv(encounters / diabetes130.FILE, index=False)
    after = source.read()
    assert set(cells(after)) - set(cells(before)) == {("100", "AGIs")}
    assert after.cases.equals(before.cases)
    assert list(before.cases["diagnosis"][:3]) == ["038", "428", "V58"]
    assert events(after) == events(before) >= {("9", "icd", "250.83"), ("9", "icd", "038")}


def test_diabetes130_classes_are_settings(encounters):
    cohort = diabetes130.Diabetes130(path=str(encounters), classes={"M": ["metformin"]}).read()
    assert set(cells(cohort)) == {("9", "M")}
    with pytest.raises(InputError, match="Did you mean 'metformin'"):
        diabetes130.Diabetes130(path=str(encounters), classes={"M": ["metformine"]}).read()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Steady", "Yes", "row 2: insulin is 'Yes'"),
        ("race", "x", "damaged.*race"),
        (",3,", ",", "damaged"),
    ],
)
def test_diabetes130_refuses_a_changed_file(encounters, old, new, message):
    file = encounters / diabetes130.FILE
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        diabetes130.Diabetes130(path=str(encounters)).read()


def test_real_diabetes130(real_data):
    real_data("diabetes130")
    source = diabetes130.Diabetes130()
    rows, cohort = rows_of(*source.files()), source.read()
    given = Counter(drug for _, drug in cells(cohort))
    metformin = [name for name in rows[0] if "metformin" in name]
    assert len(cohort.cases) == 101_766
    assert len(cohort.scored) == sum(row["diabetesMed"] == "Yes" for row in rows)
    assert given["Insulin"] == sum(row["insulin"] != "No" for row in rows)
    assert given["Biguanides"] == sum(any(row[name] != "No" for name in metformin) for row in rows)


def test_armd_merges_a_cultures_rows_and_leaves_untested_unknown(tmp_path):
    plain = dict.fromkeys([*armd.NUMBERS, "gender", "nursing_home_visit_culture"], 0)
    plain |= {f"hosp_ward_{ward}": int(ward == "ER") for ward in armd.WARDS}
    plain |= dict.fromkeys(armd.ANTIBIOTICS) | {"Ampicillin": 2, "Cefazolin": 1}
    plain |= {"anon_id": 7, "Date": "2019-02-09 01:00:00+00:00", "prior_antibiotic": 1}
    pd.DataFrame([plain | {"prior_organism": n} for n in (1, 2)]).to_csv(tmp_path / armd.FILE)
    cohort, case = armd.Armd(path=str(tmp_path)).read(), "7@2019-02-09T01:00"
    assert cells(cohort) == {(case, "Ampicillin"): True, (case, "Cefazolin"): False}
    assert {code for *_, code in events(cohort)} == {
        *("ward ER", "organism Escherichia", "organism other")
    }
    with_antibiotic = armd.Armd(path=str(tmp_path), prior_antibiotic=True).read()
    assert events(with_antibiotic) - events(cohort) == {(case, "earlier", "antibiotic")}


def test_real_armd(real_data):
    rows = {row["anon_id"]: row for row in rows_of(real_data("armd-ecoli") / armd.FILE)}
    cohort = armd.Armd().read()
    assert (len(cohort.cases), len(cohort.outcomes)) == (8084, 8084 * 9)
    assert Counter(drug for (_, drug), label in cells(cohort).items() if label) == {
        name: sum(row[name] == "2.0" for row in rows.values()) for name in armd.ANTIBIOTICS
    }


def test_amr_uti_equals_a_plain_reading(tmp_path):
    cohort = AmrUti(path=str(write_amr_uti(tmp_path, 200))).read()
    features = rows_of(tmp_path / "all_uti_features.csv")
    assert cells(cohort) == {
        (row["example_id"], drug): row[drug] == "1"
        for row in rows_of(tmp_path / "all_uti_resist_labels.csv")
        for drug in ["NIT", "SXT", "CIP", "LVX"]
        if row[drug]
    }
    assert {cell for cell, chosen in cells(cohort, "prescribed").items() if chosen} == {
        (row["example_id"], row["prescription"])
        for row in rows_of(tmp_path / "all_prescriptions.csv")
    }
    held_out = set(cohort.cases["case"][cohort.cases["held_out"]])
    assert held_out == {row["example_id"] for row in features if row["is_train"] == "0"}
    for column, event in {
        "micro - prev resistance NIT 90": ("90", "micro - prev resistance NIT"),
        "medication ALL - drug 14": ("ALL", "medication - drug 14"),
        "hosp ward - ER": ("now", "hosp ward - ER"),
    }.items():
        expected = {row["example_id"] for row in features if row[column] == "1"}
        assert {case for case, *rest in events(cohort) if tuple(rest) == event} == expected != set()
    assert {"age", "ethnicity"} < set(cohort.attributes)
    assert not {"uncomplicated", "is_train"} & set(cohort.attributes)
    uncomplicated = AmrUti(path=str(tmp_path), uncomplicated_only=True).read()
    assert len(uncomplicated.cases) == sum(row["uncomplicated"] == "1" for row in features)


@pytest.mark.parametrize("name", ["all_uti_features.csv", "all_uti_resist_labels.csv"])
def test_amr_uti_refuses_a_file_that_is_cut_short(tmp_path, name):
    file = write_amr_uti(tmp_path, 20) / name
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="cut short"):
        AmrUti(path=str(tmp_path)).read()


def test_amr_uti_says_how_to_get_it():
    with pytest.raises(InputError, match=r"physionet.org.*amr-uti"):
        AmrUti().files()
