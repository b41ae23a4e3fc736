"""Paired differences between experiments, as cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from drugrx.errors import InputError
from drugrx.evaluation.comparison import Difference, holm
from drugrx.report.blocks import Cell, Gap
from drugrx.report.selection import Pick
from drugrx.runs.pairing import lead_of, matched
from drugrx.runs.store import PREDICTIONS, Run

LEVEL = 0.05
METHOD = (
    "Differences are paired by seed and tested with Nadeau and Bengio's corrected t-test. Each "
    "column of p-values has Holm's correction."
)
INTERVALS = "Brackets hold 95% intervals, without that correction."
_UNPAIRED = Gap("The two experiments have no seed in common with this measure.")
_NO_SPREAD = Gap("A test needs two or more seeds in common, whose differences vary.")


@dataclass(frozen=True)
class Contrast:
    found: Difference | Gap
    runs: Sequence[Run] = ()

    @property
    def beyond_noise(self) -> float | None:
        """The mean difference, if it is significant."""
        found = self.found
        return found.mean if isinstance(found, Difference) and found.p < LEVEL else None

    def difference(self, digits: int = 3) -> Cell:
        if isinstance(self.found, Gap):
            return Cell(gap=self.found)
        numbers = (self.found.mean, self.found.low, self.found.high)
        mean, low, high = (f"{number:z.{digits}f}".replace("-", "−") for number in numbers)
        text = mean if math.isnan(self.found.p) else f"{mean} [{low}, {high}]"
        return Cell(text, self.runs, self.found.mean)

    def p(self) -> Cell:
        if isinstance(self.found, Gap):
            return Cell(gap=self.found)
        if math.isnan(p := self.found.p):
            return Cell(gap=_NO_SPREAD)
        return Cell("<0.001" if p < 0.001 else f"{p:.3f}", self.runs, p)


def contrasts(pairs: Sequence[tuple[Pick, Pick]], measure: str) -> list[Contrast]:
    """The first of each pair minus the second, corrected as one family."""
    raw = [_contrast(a, b, measure) for a, b in pairs]
    corrected = iter(holm([one.found for one in raw if isinstance(one.found, Difference)]))
    return [
        one if isinstance(one.found, Gap) else Contrast(next(corrected), one.runs) for one in raw
    ]


def _contrast(a: Pick, b: Pick, measure: str) -> Contrast:
    if isinstance(a.found, Gap):
        return Contrast(a.found)
    if isinstance(b.found, Gap):
        return Contrast(b.found)
    sides = matched(a.found, b.found, measure) + matched(b.found, a.found, measure)
    paired = {run.id for run, _ in sides}
    if not paired:
        return Contrast(_UNPAIRED)
    runs = [run for run in a.runs + b.runs if run.id in paired]
    try:
        return Contrast(lead_of(a.found, b.found, measure), runs)
    except InputError:
        return Contrast(Gap(f"With holdout=time, a test needs each run's readable {PREDICTIONS}."))
