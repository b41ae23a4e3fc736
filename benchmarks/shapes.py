"""Simulated cohorts of the sizes and shapes that the benchmarks cover, as a user's own tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from drugrx.data.synthetic import Synthetic

PAPER = {"cases": 4000, "drugs": 92, "drugs_per_case": 5}
SHAPES = {
    "1x": PAPER,
    "10x": PAPER | {"cases": 40_000},
    "100x": PAPER | {"cases": 400_000},
    "many-drugs": PAPER | {"drugs": 1000, "drugs_per_case": 20},
    "long-histories": PAPER,
    "many-values": PAPER,
    "mimic4": {"cases": 546_000, "drugs": 1000, "drugs_per_case": 20},
}


def write_tables(shape: str, folder: Path) -> list[str]:
    """Give the overrides that read them."""
    cohort = Synthetic(**SHAPES[shape]).read()
    cases, ids, rng = cohort.cases, cohort.cases["case"], np.random.default_rng(0)
    overrides = ["dataset=tables", f"dataset.path={folder}"]
    if shape == "long-histories":
        cases = cases.assign(patient=np.arange(len(cases)) // 50)
    if shape == "many-values":
        wards = [f"ward_{letter}" for letter in "abcde"]
        cases = cases.assign(**{ward: rng.integers(0, 1000, len(cases)) for ward in wards})
        overrides.append(f"dataset.categories=[{','.join(wards)}]")
    given = cohort.outcomes.drop(columns="label")
    given["drug"] = pd.Categorical.from_codes(given["drug"], cohort.drugs["drug"])
    folder.mkdir(parents=True)
    cases.to_parquet(folder / "cases.parquet")
    for name, table in {"administrations": given, "events": cohort.events}.items():
        named = table.assign(case=pd.Categorical.from_codes(table["case"], ids))
        named.to_parquet(folder / f"{name}.parquet")
    return overrides
