"""Whether two models differ, from their paired results on splits of one cohort."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    """A mean difference, its 95% interval and its two-sided p-value.

    `low`, `high` and `p` are NaN where the pairs give no estimate of the spread.
    """

    mean: float
    low: float
    high: float
    p: float
    pairs: int


def paired_difference(differences: Sequence[float], overlap: float) -> Difference:
    """Nadeau and Bengio's corrected t-test, on one difference per split or per fold.

    Splits of one cohort share their data, so their results are correlated. `overlap` stands for
    that correlation: it is the share of the cohort that a split tests on.
    """
    from scipy.special import stdtr, stdtrit

    pairs, mean = len(differences), statistics.fmean(differences)
    if pairs > 1 and not any(differences):
        return Difference(0.0, 0.0, 0.0, 1.0, pairs)
    if math.isclose(min(differences), max(differences)):
        return Difference(mean, math.nan, math.nan, math.nan, pairs)
    error = statistics.stdev(differences) * math.sqrt(1 / pairs + overlap / (1 - overlap))
    reach = error * float(stdtrit(pairs - 1, (1 + CONFIDENCE) / 2))
    p = 2 * float(stdtr(pairs - 1, -abs(mean) / error))
    return Difference(mean, mean - reach, mean + reach, p, pairs)


def holm(family: Sequence[Difference]) -> list[Difference]:
    """With Holm's p-values, over the members that have a test. Intervals stay as they are."""
    tested = sorted((one.p, place) for place, one in enumerate(family) if not math.isnan(one.p))
    corrected, highest = list(family), 0.0
    for rank, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, p * (len(tested) - rank)))
        corrected[place] = replace(family[place], p=highest)
    return corrected
