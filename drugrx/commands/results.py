"""`drugrx results`."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import typer

from drugrx.runs.store import Run, runs_dir, stored_runs
from drugrx.runs.summary import experiments, mean_and_sd, setting_label
from drugrx.spreadsheet import write_csv

NAMES = ("dataset", "model", "split", "holdout", "seed", "fold")
MEASURES = ("auc_roc", "auc_pr", "f1_macro", "f1_weighted", "accuracy")
HARDER = ("ap_all", "recall_at_5", "auc_per_drug")
WHOLE_CASES = ("jaccard", "f1_cases", "exact_match", "calibration_error", "interaction_rate")
DETAILS = ("variant", "simulated", "experiment", "data")


def results(
    csv: Annotated[bool, typer.Option("--csv", help="Print a row per run, as CSV.")] = False,
) -> None:
    """Show the stored runs, as mean ± sd over seeds."""
    runs = stored_runs()
    if csv:
        measures = MEASURES + HARDER + WHOLE_CASES
        rows = (
            [
                run.id,
                *(run.record[name] for name in NAMES),
                *(run.record["metrics"].get(name) for name in measures),
                run.record["fit_seconds"],
                str(run.path),
                *(run.record[name] for name in DETAILS),
            ]
            for run in runs
        )
        write_csv(
            sys.stdout, [["run_id", *NAMES, *measures, "fit_seconds", "path", *DETAILS], *rows]
        )
    elif runs:
        print(summary_table(runs))
    else:
        print(f"No runs in {runs_dir()}. Start one with `python -m drugrx.launch`.")


def summary_table(runs: Sequence[Run]) -> str:
    """A block of rows for each data set and holdout. `run` is the id of a row's latest run."""
    shown = ("auc_roc", "auc_pr", "accuracy", *HARDER)
    found = experiments(runs)
    namesakes = Counter((e.record["data"], setting_label(e.record)) for e in found)
    blocks: dict[str, list[list[str]]] = {}
    for experiment in found:
        record = experiment.record
        simulated = " (simulated data)" if record["simulated"] else ""
        title = f"{record['dataset']}{simulated}, holdout={record['holdout']}"
        header = ["model", "split", "runs", *shown, "fit_s", "run", ""]
        twin = namesakes[record["data"], setting_label(record)] > 1
        blocks.setdefault(f"{title}, data {record['data'][:8]}", [header]).append(
            [
                record["model"],
                record["split"],
                str(len(experiment.runs)),
                *(mean_and_sd(experiment.per_seed(name).values()) for name in shown),
                mean_and_sd(experiment.per_seed("fit_seconds").values(), 1).partition(" ")[0],
                record["id"][:8],
                record["variant"] + twin * f" (last run {record['finished'][:16]})",
            ]
        )
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in blocks.items())


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
