"""`drugrx compare`."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from drugrx.commands.results import aligned
from drugrx.errors import InputError, unknown
from drugrx.spreadsheet import write_csv

if TYPE_CHECKING:
    from drugrx.runs.names import Experiment

FOLD_SETTINGS = ("dataset.", "subset.cases", "subset.drugs")
MODELS = "A model, with any settings it was launched with: 'mlp model.features=paper'."


def compare(
    first: Annotated[str, typer.Argument(metavar="MODEL", help=MODELS)],
    others: Annotated[list[str], typer.Argument(metavar="OTHER...", help="Named likewise.")],
    measure: Annotated[str, typer.Option(help="A measure of `drugrx results --csv`.")] = "auc_roc",
    dataset: Annotated[str | None, typer.Option(help="Only this data set.")] = None,
    split: Annotated[str | None, typer.Option(help="Only this split.")] = None,
    holdout: Annotated[str | None, typer.Option(help="Only this holdout.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Compare MODEL with each OTHER on the folds that both have met.

    The interval and the test allow for overlapping training sets (Nadeau and Bengio), and
    p_holm also for the number of rows printed. A name stands for its last launch.
    """
    from drugrx.evaluation.comparison import holm
    from drugrx.evaluation.protocol import split_name
    from drugrx.runs import pairing
    from drugrx.runs.names import named_experiments
    from drugrx.runs.store import runs_dir

    found = [one for one in named_experiments() if one.runs]
    if not found:
        raise InputError(f"No runs in {runs_dir()}. Start one with `python -m drugrx.launch`.")
    measures = {name for experiment in found for name in experiment.runs[0].metrics}
    if measure not in measures | {"fit_seconds"}:
        raise unknown("measure", measure, sorted(measures | {"fit_seconds"}))
    filters = {"dataset": dataset, "split": split and split_name(split), "holdout": holdout}
    for key, value in filters.items():
        if value is not None:
            found = _having(found, key, value)

    ours, rows = {pairing.contest(one): one for one in _named(found, first)}, []
    for name in dict.fromkeys(others):
        theirs = {pairing.contest(one): one for one in _named(found, name)}
        pairs = [(ours[key], theirs[key]) for key in ours if key in theirs]
        if any(a.experiment_id == b.experiment_id for a, b in pairs):
            raise InputError(f"'{first}' and '{name}' name the same runs.")
        pairs = [(a, b) for a, b in pairs if pairing.matched(a, b, measure)]
        if not pairs:
            raise pairing.nothing_in_common(first, name, measure)
        rows += [(_setting(a, b), name, pairing.lead_of(a, b, measure)) for a, b in pairs]

    corrected = holm([difference for *_, difference in rows])
    table = [
        [*setting, first, name, measure, one.pairs, one.mean, one.low, one.high, one.p, safe.p]
        for (setting, name, one), safe in zip(rows, corrected, strict=True)
    ]
    header = ["dataset", "split", "holdout", "model", "minus", "measure", "pairs"]
    header += ["difference", "low_95", "high_95", "p", "p_holm"]
    if csv:
        blanked = [[None if _missing(cell) else cell for cell in row] for row in table]
        write_csv(sys.stdout, [header, *blanked])
        return
    print(aligned([header, *map(_shown, table)]))
    if any(_missing(one.p) for one in corrected):
        print(
            "\n–: a test needs two or more different test sets, with differences that vary. Launch "
            "more seeds, or split=5fold where holdout=time tests the same cases for every seed."
        )


def _having(found: list[Experiment], key: str, value: str) -> list[Experiment]:
    kept = [experiment for experiment in found if getattr(experiment, key) == value]
    if not kept:
        choices = sorted({getattr(experiment, key) for experiment in found})
        raise unknown(f"{key} among these runs:", value, choices)
    return kept


def _named(found: list[Experiment], typed: str) -> list[Experiment]:
    """Settings that decide the folds need not be named, since they part the rows."""
    model, *overrides = re.split(r"\s+(?=~|[\w.]+=)", typed.strip().removeprefix("model="))
    settings = {key: text or None for key, _, text in (one.partition("=") for one in overrides)}
    named = [one for one in found if one.answers_to(model, settings, FOLD_SETTINGS)]
    if not named:
        raise unknown("model among these runs:", typed, sorted(set(map(_typed, found))))
    return named


def _typed(experiment: Experiment) -> str:
    from drugrx.runs.record import as_overrides

    return " ".join([experiment.model, *as_overrides(experiment.changes_besides(*FOLD_SETTINGS))])


def _setting(one: Experiment, other: Experiment) -> list[str]:
    from drugrx.runs.record import WITH_DISCHARGE_INPUTS, as_overrides

    of_folds = {key: value for key, value in one.changes.items() if key.startswith(FOLD_SETTINGS)}
    words = [one.dataset, *as_overrides(of_folds), *["(simulated data)"] * one.simulated]
    words += [f"({WITH_DISCHARGE_INPUTS})"] * bool(one.at_discharge or other.at_discharge)
    return [" ".join([*words, f"[{one.data[:8]}]"]), one.split, one.holdout]


def _missing(cell: object) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


def _shown(row: Sequence[object]) -> list[str]:
    styles = [""] * (len(row) - 5) + ["+.4f"] * 3 + [".2g"] * 2
    return ["–" if _missing(c) else format(c, style) for c, style in zip(row, styles, strict=True)]
