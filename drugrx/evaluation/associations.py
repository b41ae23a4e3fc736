"""How drugs go with each other, and with diseases. Matrices hold ones, with a row per case."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

Z_95 = float(ndtri(0.975))


def together(left: csr_array, right: csr_array) -> np.ndarray:
    """[columns of left, columns of right]: the number of cases that have both."""
    return (left.T.astype(np.float64) @ right.astype(np.float64)).toarray()


def dependency(given: csr_array, charted: csr_array | None = None) -> np.ndarray:
    """P(A and B) / (P(A) P(B)) for each two drugs, over the cases in which both are `charted`.

    NaN for a drug with itself or never given.
    """
    both = together(given, given)
    if charted is None:
        each, cases = both.diagonal()[:, None], np.array(given.shape[0])
    else:
        each, cases = together(given, charted), together(charted, charted)
    with np.errstate(invalid="ignore"):
        values = both * cases / (each * each.T)
    np.fill_diagonal(values, np.nan)
    return values


@dataclass(frozen=True)
class OddsRatios:
    """Each is [diseases, drugs]. A ratio is NaN where all cases, or none, have one of the two."""

    ratio: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, diseases: csr_array, given: csr_array) -> "OddsRatios":
        """With Wald's 95% interval. A table with an empty cell gets 0.5 added to all four.

        `given` may hold probabilities. The tables are then the expected ones.
        """
        both = together(diseases, given)
        ill = diseases.count_nonzero(axis=0)[:, None]
        treated, cases = given.astype(np.float64).sum(axis=0), given.shape[0]
        cells = np.stack([both, ill - both, treated - both, cases - ill - treated + both])
        filled = cells + 0.5 * (cells < 1e-6).any(axis=0)
        varies = (ill > 0) & (ill < cases) & (treated > 0) & (treated < cases)
        ratio = np.where(varies, filled[0] * filled[3] / (filled[1] * filled[2]), np.nan)
        reach = np.exp(Z_95 * np.sqrt((1 / filled).sum(axis=0)))
        return cls(ratio, ratio / reach, ratio * reach)

    @property
    def direction(self) -> np.ndarray:
        """1 where the interval lies above 1, -1 where it lies below, and else 0."""
        return (self.low > 1).astype(np.int8) - (self.high < 1)
