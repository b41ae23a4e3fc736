"""`results`, `compare` and `report` on a store of many runs.

It holds the paper's grid, and a search over the settings of `ours` that fills it to `--runs`. The
cohort is simulated at the paper's size, and most runs are copies: only the timing counts.
"""

import argparse
import os
import tempfile

from benchmarks.timing import python, row, table

DATASET = [
    "dataset=synthetic",
    "dataset.cases=4000",
    "dataset.drugs=92",
    "dataset.drugs_per_case=5",
]
SEEDS = 10


def build(runs: int) -> None:
    from drugrx.runs.store import stored_runs
    from tests.report.stores import fill

    python("-m", "drugrx.launch", *DATASET, "holdout=pairs,patients", "wandb.mode=disabled")
    templates = stored_runs()
    settings = (runs - len(templates) - len(fill(["sweep=paper", *DATASET], templates))) // SEEDS
    fill([f"model.hidden=range(200,{200 + settings})", f"seed=range({SEEDS})", *DATASET], templates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRUGRX_RESULTS"] = folder
        # In a process of its own, since a child's peak memory starts at its parent's.
        python("-c", f"from benchmarks.store import build; build({runs})")
        table(f"{runs:,} runs", "Time", "Peak memory")
        for name, arguments in {
            "`results`": ["results"],
            "`results --csv`": ["results", "--csv"],
            "`compare`": ["compare", "masked", "ours", "popularity"],
            "`report`, the first time": ["report"],
            "`report`, again": ["report"],
        }.items():
            cost = python("-m", "drugrx.cli", *arguments)
            row([name, f"{cost.seconds:.1f} s", f"{cost.gigabytes:.2f} GB"])


if __name__ == "__main__":
    main()
