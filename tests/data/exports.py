"""Writing invented exports, and reading them as a command line would."""

import pandas as pd

from drugrx.runs.planning.config import source_from


def write(folder, tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def read(folder, tables, *settings):
    overrides = [f"dataset.{setting}" for setting in (f"path={write(folder, tables)}", *settings)]
    return source_from(["dataset=tables", *overrides]).read()


def cells(cohort, column="label"):
    table = cohort.outcomes
    pairs = zip(
        cohort.cases["case"][table["case"]], cohort.drugs["drug"][table["drug"]], strict=True
    )
    return dict(zip(pairs, table[column], strict=True))


def steps(cohort, kind):
    return {step.text: step.rows for step in cohort.about.flow if step.kind == kind}


def omop_tables():
    tables = {
        "person": {
            "person_id": [1, 2, 3],
            "gender_concept_id": [8532, 8507, 8507],
            "year_of_birth": [1950, 1980, 1990],
            "race_concept_id": [0, 0, 0],
            "person_source_value": ["x1", "x2", "x3"],
        },
        "visit_occurrence": {
            "visit_occurrence_id": [10, 11, 12],
            "person_id": [1, 1, 2],
            "visit_concept_id": [9201, 9202, 9201],
            "visit_start_date": ["2020-01-05", "2021-03-01", "2020-07-07"],
            "visit_end_date": ["2020-01-09", "2021-03-01", "2020-07-09"],
            "discharged_to_concept_id": [0, 0, 4216643],
        },
        "drug_exposure": {
            "drug_exposure_id": [1, 2, 3, 4, 5],
            "person_id": [1, 1, 2, 2, 3],
            "drug_concept_id": [901, 902, 903, 0, 901],
            "visit_occurrence_id": pd.array([10, 11, 12, 12, None]),
        },
        "condition_occurrence": {"visit_occurrence_id": [10], "condition_concept_id": [320128]},
        "concept": {
            "concept_id": [901, 902, 8532],
            "concept_name": ["aspirin 81 MG Oral Tablet", "aspirin", "FEMALE"],
        },
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}
