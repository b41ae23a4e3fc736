"""`drugrx results`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from drugrx.spreadsheet import write_csv

if TYPE_CHECKING:
    from drugrx.runs.names import Experiment


def results(
    csv: Annotated[bool, typer.Option("--csv", help="Print a row per run, as CSV.")] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Add the runs that no table shows, as superseded ones.")
    ] = False,
) -> None:
    """Show what was last launched under each name, as mean ± sd over seeds."""
    from drugrx.runs.names import named_experiments
    from drugrx.runs.store import runs_dir

    found = [one for one in named_experiments(with_unnamed=every) if one.runs]
    found.sort(key=lambda one: min(run.finished for run in one.runs))
    if csv:
        write_csv(sys.stdout, _rows(found, every))
    elif found:
        print(summary_table(found))
    else:
        print(f"No runs in {runs_dir()}. Start one with `python -m drugrx.launch`.")


def _rows(found: Sequence[Experiment], every: bool) -> Iterator[list[object]]:
    from drugrx.runs.summary import FLOORS, LISTED, added_measures

    added = [*FLOORS, *added_measures(run for one in found for run in one.runs)]
    yield [
        *("run_id", "dataset", "model", "split", "holdout", "seed", "fold", *LISTED),
        *("fit_seconds", "path", "variant", "simulated", "experiment", "data", *added),
        *["named"] * every,
    ]
    rows = [(run, one, variant) for one in found for variant in [one.variant] for run in one.runs]
    for run, one, variant in sorted(rows, key=lambda row: (row[0].finished, row[0].id)):
        yield [
            *(run.id, one.dataset, one.model, one.split, one.holdout, run.seed, run.fold),
            *map(run.metrics.get, LISTED),
            *(run.fit_seconds, run.folder, variant, one.simulated, one.experiment_id, one.data),
            *map(run.metrics.get, added),
            *[one.named] * every,
        ]


def summary_table(found: Sequence[Experiment]) -> str:
    """A block of rows for each data set and holdout. `run` is the id of a row's latest run."""
    from drugrx.runs.record import WITH_DISCHARGE_INPUTS
    from drugrx.runs.summary import HARDER, added_measures, mean_and_sd

    added = added_measures(run for one in found for run in one.runs)
    shown = ("auc_roc", "auc_pr", "accuracy", *HARDER, *added)
    blocks: dict[str, list[list[str]]] = {}
    for one in found:
        simulated = " (simulated data)" if one.simulated else ""
        title = f"{one.dataset}{simulated}, holdout={one.holdout}, data {one.data[:8]}"
        title += f", {WITH_DISCHARGE_INPUTS}" * bool(one.at_discharge)
        header = ["model", "split", "runs", *shown, "fit_s", "run", ""]
        seconds = one.per_seed("fit_seconds").values()
        blocks.setdefault(title, [header]).append(
            [
                one.model,
                one.split,
                f"{len(one.runs)}" + f" of {one.launched_runs}" * one.lacks_runs,
                *(mean_and_sd(one.per_seed(name).values()) for name in shown),
                f"{sum(seconds) / len(seconds):.1f}",
                one.latest.id[:8],
                one.variant + f" (no name; last run {one.latest.finished[:16]})" * (not one.named),
            ]
        )
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in blocks.items())


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
