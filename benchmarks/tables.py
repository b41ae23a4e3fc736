"""Own tables to a cohort, beside a pandas script that trusts its input. The data is simulated."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from drugrx.data.cohort import Cohort
from drugrx.data.tables import Tables


def write_tables(folder: Path, cases: int, administrations: int) -> None:
    rng = np.random.default_rng(0)
    ids = pa.array([f"{number:08}" for number in range(cases)])
    admitted = np.datetime64("2020-01-01T00:00:00") + rng.integers(10**8, size=cases)
    case_table = {
        "case": ids,
        "patient": rng.integers(cases, size=cases),
        "time": admitted,
        "age": rng.integers(18, 91, cases),
        "weight": rng.normal(75, 12, cases).round(1),
        "gender": rng.choice(["F", "M"], cases),
        "ward": rng.choice(["Medical ICU", "Surgical ICU", "Cardiac ICU"], cases),
    }
    case = np.sort(rng.integers(cases, size=administrations))
    drugs = pa.array([f"Drug {number}" for number in range(300)])
    given = {
        "case": ids.take(case),
        "drug": drugs.take(rng.zipf(1.5, administrations) % len(drugs)),
        "amount": rng.exponential(50, administrations).round(1),
        "given_at": admitted[case] + rng.integers(10**6, size=administrations),
    }
    csv.write_csv(pa.table(case_table), folder / "cases.csv")
    csv.write_csv(pa.table(given), folder / "administrations.csv")


def with_pandas(folder: Path) -> Cohort:
    text = {"case": "str", "patient": "str", "drug": "str"}
    cases = pd.read_csv(folder / "cases.csv", dtype=text, parse_dates=["time"])
    given = pd.read_csv(
        folder / "administrations.csv", usecols=["case", "drug", "amount"], dtype=text
    )
    sums = given.groupby(["case", "drug"])["amount"].agg(count="size", amount="sum")
    return Cohort.build(cases, sums.reset_index())


def timed(read: Callable[[Path], Cohort], folder: Path) -> tuple[Cohort, float, float]:
    """The cohort, with the least wall time and CPU time of three readings."""
    seconds = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        cohort = read(folder)
        seconds.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = np.min(seconds, axis=0)
    return cohort, wall, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--administrations", type=int, default=5_000_000)
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), size.cases, size.administrations)
        ours = timed(lambda folder: Tables(path=str(folder)).read(), Path(scratch))
        peer = timed(with_pandas, Path(scratch))
    pd.testing.assert_frame_equal(ours[0].cases, peer[0].cases)
    pd.testing.assert_frame_equal(ours[0].outcomes, peer[0].outcomes)
    print(f"Simulated: {size.cases:,} cases, {size.administrations:,} administrations\n")
    print("| Reader | Wall (s) | CPU (s) | Speed-up (wall) |\n|---|---|---|---|")
    for name, (_, wall, cpu) in {"pandas": peer, "drugrx": ours}.items():
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {peer[1] / wall:.1f}× |")


if __name__ == "__main__":
    main()
