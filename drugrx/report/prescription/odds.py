"""Whether a model ties drugs to earlier diseases as the doctors do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from drugrx.data.cohort import Cohort
from drugrx.evaluation.associations import OddsRatios
from drugrx.evaluation.disclosure import FEWEST_PATIENTS
from drugrx.evaluation.records import ones_at
from drugrx.plotting import BLUE, GREY, PAGE, VERMILION, shortened
from drugrx.report.blocks import Cell, Figure, Gap, Table
from drugrx.report.panels import lettered, say_missing
from drugrx.report.prescription.prescribing import Prescriptions
from drugrx.report.studies import Study
from drugrx.runs.predictions import PartCells
from drugrx.runs.store import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

KIND = "disease_history"
MOST_DRAWN, MOST_LISTED = 20, 12
DIRECTIONS = {1: "More often", -1: "Less often"}
NOTHING = Gap("The test set has too few patients with an earlier disease to show an association.")


@dataclass(frozen=True)
class Odds:
    """Odds ratios [diseases, drugs] on the test cases of one seed."""

    runs: list[Run]
    codes: np.ndarray
    names: list[str]
    doctors: OddsRatios
    model: OddsRatios
    enough: np.ndarray
    """Where each of the four cells of the doctors' table has enough patients."""

    @classmethod
    def of(cls, cohort: Cohort, runs: list[Run]) -> Odds:
        """The folds of one seed share no test case, so they are pooled."""
        runs = [run for run in runs if run.seed == runs[0].seed]
        folds = [run.cells() for run in runs]
        rows = np.concatenate([cells.case_rows(cohort) for cells in folds])
        found = Prescriptions.of(cohort, rows)
        predicted = vstack([_chances(cells, found.drugs) for cells in folds], "csr")

        events = cohort.events[cohort.events["kind"] == KIND]
        code, codes = pd.factorize(events["code"], sort=True)
        diseases = ones_at(events["case"].to_numpy(), code, (len(cohort.cases), len(codes)))[rows]
        enough = np.ones((len(codes), len(found.drugs)), bool)
        for drug in range(len(found.drugs)):
            for side in (found.with_drug(drug), ~found.with_drug(drug)):
                ill = found.patients_with(diseases, side)
                enough[:, drug] &= np.minimum(ill, found.patients(side) - ill) >= FEWEST_PATIENTS
        doctors, model = (OddsRatios.of(diseases, given) for given in (found.given, predicted))
        return cls(runs, np.asarray(codes), found.names, doctors, model, enough)

    def disagreements(self) -> dict[str, np.ndarray]:
        """Masks [diseases, drugs] of the associations that only one side shows."""
        doctors, model = self.doctors.direction, self.model.direction
        return {
            f"{direction}, {who} only": self.enough & (mine == sign) & (theirs != sign)
            for sign, direction in DIRECTIONS.items()
            for who, mine, theirs in (("doctors", doctors, model), ("model", model, doctors))
        }


def _chances(cells: PartCells, drugs: list[str]) -> csr_array:
    """Not decisions: a threshold can stretch an association, and even reverse it."""
    column = pd.Index(drugs).get_indexer(cells.drugs)[cells.drug]
    places = (cells.case[column >= 0], column[column >= 0])
    return csr_array((cells.score[column >= 0], places), (len(cells.cases), len(drugs)))


def odds_items(study: Study, model: str, odds: Odds) -> list[Table | Figure]:
    """The forest plot and the listed codes are of the commonest drug."""
    method = (
        f"Model: {model}, on the test cases of seed {odds.runs[0].seed}. Its counts "
        "are the sums of its probabilities. An association "
        "is an odds ratio whose 95% Wald interval leaves out 1, with no correction for the number "
        f"of diseases. A disease counts for a drug if {FEWEST_PATIENTS} or more patients are in "
        "each cell of the doctors' table."
    )
    drug, source = odds.names[0], study.data.label
    drawn = [_strongest(odds, sign) for sign in DIRECTIONS]
    slots = max(4, *map(len, drawn))

    def draw(canvas: Canvas) -> None:
        panels = zip(canvas.subplots(1, 2), DIRECTIONS.values(), drawn, strict=True)
        for index, (axes, direction, rows) in enumerate(panels):
            axes.set_title(lettered(index, f"{direction} prescribed by doctors"))
            _forest(axes, odds, rows, slots)
        handles = canvas.axes[0 if len(drawn[0]) else 1].get_legend_handles_labels()
        canvas.legend(*handles, loc="outside lower center", ncols=2)

    figure = Figure(
        name=study.name("prescription_forest"),
        title=f"Disease history and {drug} in {study.data.name}, doctors against the model",
        source=source,
        draw=draw if any(map(len, drawn)) else NOTHING,
        size=(PAGE, 1.1 + 0.16 * slots),
        runs=odds.runs,
        notes=[f"The doctors' {MOST_DRAWN} clearest associations each way. {method}"],
        in_docs=True,
    )
    if not odds.enough.any():
        return [figure]
    masks = odds.disagreements()
    agreed = (odds.doctors.direction == odds.model.direction) & (odds.doctors.direction != 0)
    counted = {"Diseases": odds.enough, "Both agree": odds.enough & agreed, **masks}
    counts = np.stack([mask.sum(axis=0) for mask in counted.values()], axis=1).tolist()
    summary = Table(
        name=study.name("prescription_odds"),
        title=f"Associations of disease history with each drug in {study.data.name}",
        source=source,
        header=["Drug", *counted],
        rows=[
            [name, *(Cell(str(count), odds.runs, count) for count in row)]
            for name, row in zip(odds.names, counts, strict=True)
        ],
        notes=[method],
    )
    listing = Table(
        name=study.name("prescription_disagreements"),
        title=f"Diseases on which doctors and the model disagree, for {drug} in {study.data.name}",
        source=source,
        header=["Prescribed", "Disease codes"],
        rows=[[label, _listed(odds.codes[mask[:, 0]])] for label, mask in masks.items()],
        labels=2,
        notes=[method],
    )
    return [figure, summary, listing]


def _listed(codes: np.ndarray) -> str:
    more = len(codes) - MOST_LISTED
    return (", ".join(codes[:MOST_LISTED]) or "none") + f" and {more} more" * (more > 0)


def _strongest(odds: Odds, sign: int) -> np.ndarray:
    """The diseases whose interval lies farthest from 1 on this side, by rising strength."""
    (rows,) = np.nonzero(odds.enough[:, 0] & (odds.doctors.direction[:, 0] == sign))
    nearer_end = (odds.doctors.low if sign > 0 else odds.doctors.high)[rows, 0]
    rows = rows[np.argsort(-sign * nearer_end, kind="stable")[:MOST_DRAWN]]
    return rows[np.argsort(sign * odds.doctors.ratio[rows, 0], kind="stable")]


def _forest(axes: Axes, odds: Odds, rows: np.ndarray, slots: int) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    if not len(rows):
        say_missing(axes, Gap("No such association."))
        return
    places = np.arange(slots - len(rows), slots)
    for label, side, shift, colour, marker in (
        ("Doctors", odds.doctors, 0.17, VERMILION, "o"),
        ("Model", odds.model, -0.17, BLUE, "s"),
    ):
        axes.hlines(places + shift, side.low[rows, 0], side.high[rows, 0], colour, linewidth=0.9)
        axes.plot(side.ratio[rows, 0], places + shift, marker, color=colour, ms=2.5, label=label)
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set(xscale="log", xlabel="Odds ratio", ylabel="Earlier disease", ylim=(-0.7, slots - 0.3))
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(places, [shortened(code, 20) for code in odds.codes[rows]])
