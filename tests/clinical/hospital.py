"""A simulated hospital's tables, and runs trained on them."""

import numpy as np
import pandas as pd

from drugrx.commands.work import work
from drugrx.runs.planning.config import points
from drugrx.runs.planning.plan import plan
from drugrx.runs.store import runs_dir

DRUGS = ["heparin", "vancomycin", "furosemide", "potassium", "insulin", "digoxin", "=1+1"]


def simulate(cases, seed):
    """Sepsis brings vancomycin, age digoxin, code E11 insulin, and furosemide brings potassium."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "case": [f"c{number:05}" for number in range(cases)],
            "age": rng.integers(30, 91, cases),
            "diagnosis": rng.choice(["stroke", "sepsis", "trauma"], cases, p=[0.5, 0.3, 0.2]),
            "insurance": rng.choice(["public", "private"], cases),
        }
    )
    diabetic, diuresis, coded = rng.random((3, cases)) < 0.3
    chances = [
        np.where(table["insurance"] == "private", 0.9, 0.6),
        np.where(table["diagnosis"] == "sepsis", 0.85, 0.02),
        diuresis,
        np.where(diuresis, 0.9, 0.02),
        np.where(diabetic, 0.9, 0.02),
        1 / (1 + np.exp((85 - table["age"]) / 8)),
        np.full(cases, 0.03),
    ]
    case, drug = np.nonzero(rng.random((cases, len(DRUGS))) < np.transpose(chances))
    events = [
        pd.DataFrame({"case": table["case"][has], "kind": "icd", "code": code})
        for code, has in {"E11": diabetic, "Z00": coded}.items()
    ]
    return {
        "cases": table,
        "administrations": pd.DataFrame(
            {"case": table["case"].to_numpy()[case], "drug": np.array(DRUGS)[drug]}
        ),
        "events": pd.concat(events),
    }


def save(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


def train(*overrides):
    [job] = plan(points([*overrides, "wandb.mode=disabled", "device=cpu"])).jobs
    work(job.payload)
    return runs_dir() / job.id


def train_on(folder, tables, *overrides, dataset="tables"):
    save(folder, **tables)
    return train(f"dataset={dataset}", f"dataset.path={folder}", *overrides)
