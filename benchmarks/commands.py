"""Each `drugrx` command from start to exit, on simulated cohorts of several sizes.

`benchmarks.submit` times Slurm's commands, and `benchmarks.report` a store of many runs.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.shapes import SHAPES, write_tables
from benchmarks.timing import python, row, table
from drugrx.runs.store import stored_runs


def timings(shape: str, folder: Path) -> Iterator[tuple[str, float]]:
    os.environ["DRUGRX_RESULTS"] = str(folder / "results")
    data = write_tables(shape, folder / "tables")
    cases, given = (folder / f"tables/{name}.parquet" for name in ("cases", "administrations"))

    def timed(name: str, *arguments: object, note: str = "") -> tuple[str, float]:
        return f"`{name}`{note}", python("-m", "drugrx.cli", name, *arguments).seconds

    yield timed("--help")
    yield timed("simulate", "mimic4", folder / "raw", "--admissions", SHAPES[shape]["cases"])
    yield timed("prepare", *data)
    yield timed("prepare", *data, note=", cached")
    launch = ["-m", "drugrx.launch", "sweep=deploy", "model=masked,popularity", *data]
    python(*launch)
    yield "the launcher, with nothing left to run", python(*launch).seconds
    run = next(run.path for run in stored_runs() if run.record.model == "masked")
    yield timed("results")
    yield timed("status")
    deployed = "subset.protected=false subset.at_discharge=false"
    yield timed("compare", f"masked {deployed}", f"popularity {deployed}")
    yield timed("sync", "--to", folder / "wandb", note=", two runs to files")
    yield timed("report")
    yield timed("predict", run, cases, "--csv", note=", every case")
    yield timed("review", run, cases, given, "--csv", note=", every case")
    yield timed("equity", run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["1x", "10x", "100x"])
    shapes, columns = parser.parse_args().shapes, []
    for shape in shapes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(dict(timings(shape, Path(folder))))
    table("Simulated", *shapes)
    for name in columns[0]:
        row([name, *(f"{column[name]:.2f} s" for column in columns)])


if __name__ == "__main__":
    main()
