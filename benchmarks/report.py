"""`drugrx report` on a store with as many runs as the paper's grid.

The cohort is simulated at the paper's size, and most runs are copies: only the timing counts.
"""

import os
import tempfile
import time

import pandas as pd
from sklearn import metrics

from benchmarks.store import DATASET
from benchmarks.timing import python
from drugrx.runs.store import Run, stored_runs
from tests.report.stores import fill


def recompute(runs: list[Run]) -> float:
    """What a notebook does: score every stored prediction again, and make one table of it."""
    started, rows = time.perf_counter(), []
    for run in runs:
        test = run.predictions().query("part == 'test'")
        label, score = test["label"], test["score"]
        yes = score >= run.assessment.threshold[0]
        rows.append(
            {
                "experiment": run.experiment_id,
                "auc_roc": metrics.roc_auc_score(label, score),
                "auc_pr": metrics.average_precision_score(label, score),
                "f1_macro": metrics.f1_score(label, yes, average="macro"),
                "f1_weighted": metrics.f1_score(label, yes, average="weighted"),
                "accuracy": metrics.accuracy_score(label, yes),
            }
        )
    pd.DataFrame(rows).groupby("experiment").agg(["mean", "std"]).to_latex()
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRUGRX_RESULTS"] = folder
        python("-m", "drugrx.launch", *DATASET, "holdout=pairs,patients", "wandb.mode=disabled")
        fill(["sweep=paper", *DATASET], stored_runs())
        runs = stored_runs()
        print(f"| {len(runs):,} runs | Seconds |\n|---|--:|")
        seconds = python("-m", "drugrx.cli", "report").seconds
        print(f"| `drugrx report`: all tables and figures | {seconds:.1f} |")
        print(f"| pandas and scikit-learn on the predictions: one table | {recompute(runs):.1f} |")


if __name__ == "__main__":
    main()
