"""Tiny invented MIMIC folders, written with the standard library alone."""

import csv
import gzip
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import product

from drugrx.data.mimic.simulated.columns import COLUMNS
from drugrx.data.mimic.simulated.csv_files import ICU_TABLES
from drugrx.runs.planning.config import source_from

ITEMS = {30047: "Levophed", 221906: "Norepinephrine", 30025: "Heparin", 40001: "ns flush w/ k"}
DRUG_RECORDS = [*product((3, 4), ("inputevents", "prescriptions")), (4, "emar")]
DEFAULTS = {
    "subject_id": 1,
    "hadm_id": 10,
    "gender": "F",
    "dob": "2100-06-01 00:00:00",
    "anchor_age": 50,
    "anchor_year": 2150,
    "admittime": "2150-07-01 08:00:00",
    "dischtime": "2150-07-05 08:00:00",
    "diagnosis": "SEPSIS",
    "ethnicity": "WHITE",
    "race": "WHITE",
    "insurance": "Medicare",
    "seq_num": 1,
    "icd_code": "0389",
    "icd9_code": "0389",
    "icd_version": 9,
    "drug": "Heparin",
    "medication": "Heparin",
    "drug_type": "MAIN",
    "event_txt": "Administered",
    "itemid": 30025,
    "statusdescription": "FinishedRunning",
    "spec_type_desc": "URINE",
    "org_name": "ESCHERICHIA COLI",
    "ab_name": "CIPROFLOXACIN",
    "interpretation": "S",
}


def write_csv(file, rows, **dialect):
    file.parent.mkdir(parents=True, exist_ok=True)
    opener = partial(gzip.open, compresslevel=1) if file.suffix == ".gz" else open
    with opener(file, "wt", newline="", encoding="utf-8") as stream:
        csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows(rows)


def read_csv(folder, table):
    (file,) = (f for f in folder.rglob("*.csv*") if f.name.lower().split(".")[0] == table)
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", newline="") as stream:
        return list(csv.DictReader(stream))


def make(folder, version, **tables):
    """Each table has one ordinary row unless given, and a row has DEFAULTS where it is silent."""
    tables.setdefault("d_items", [{"itemid": item, "label": name} for item, name in ITEMS.items()])
    for table, columns in COLUMNS[version].items():
        header = columns.split()
        rows = [[(DEFAULTS | row).get(c, "") for c in header] for row in tables.get(table, [{}])]
        module = "" if version == 3 else "icu" if table in ICU_TABLES else "hosp"
        write_csv(folder / module / f"{table}.csv", [header, *rows])
    return folder


@cache
def recipe(name):
    return source_from([f"dataset={name}"])


def source(name, folder, **settings):
    base = recipe(name)
    return type(base)(**vars(base) | {"path": str(folder)} | settings)


def read(name, folder, **settings):
    return source(name, folder, **settings).read()


def outcomes(cohort, column="count"):
    """{(case, drug): value}, under the source's ids."""
    cases, drugs = cohort.cases["case"].tolist(), cohort.drugs["drug"].tolist()
    rows = cohort.outcomes[["case", "drug", column]].itertuples(index=False)
    return {(cases[case], drugs[drug]): value for case, drug, value in rows}


def events(cohort, kind=None):
    """{(case, kind, code)}, or {(case, code)} of one kind."""
    cases = cohort.cases["case"].tolist()
    rows = {(cases[n], k, code) for n, k, code in cohort.events.itertuples(index=False)}
    return rows if kind is None else {(case, code) for case, k, code in rows if k == kind}


def stay(case, day, patient=1, days=4, **more):
    """An admission that starts `day` days into 2150, at eight."""
    times = {"admittime": at(day), "dischtime": at(day + days)}
    return {"hadm_id": case, "subject_id": patient, **times, **more}


def at(day, hour=8):
    return str(datetime(2150, 1, 1, hour) + timedelta(days=day))
