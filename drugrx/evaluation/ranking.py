"""A ranking as counts, from two sorted arrays and with ties shared out exactly.

Models pick their epoch by its AUC, so editing this file retrains them. Measures belong elsewhere.
"""

import numpy as np


class Ranking:
    """Counts at each distinct score of a positive, from the highest down."""

    def __init__(self, positives: np.ndarray, negatives: np.ndarray | None = None) -> None:
        scores, counts = np.unique(positives, return_counts=True)
        self.scores, self.hits = scores[::-1], counts[::-1]
        self.true = np.cumsum(self.hits)
        self.false = np.zeros_like(self.true)  # negatives at or above each score
        self.above = np.zeros_like(self.true)  # negatives strictly above it
        self.n_positive, self.n_negative = len(positives), 0
        if negatives is not None:
            self.add(negatives)

    def add(self, negatives: np.ndarray) -> None:
        """Count more negatives, so that they need not all be in memory at once."""
        negatives, ascending = np.sort(negatives), self.scores[::-1]
        self.false += len(negatives) - np.searchsorted(negatives, ascending, "left")[::-1]
        self.above += len(negatives) - np.searchsorted(negatives, ascending, "right")[::-1]
        self.n_negative += len(negatives)

    @property
    def precision(self) -> np.ndarray:
        return self.true / (self.true + self.false)

    def auc(self) -> float | None:
        if not (self.n_positive and self.n_negative):
            return None
        beaten_by = (self.hits * ((self.false + self.above) / 2)).sum()
        return float(1 - beaten_by / self.n_positive / self.n_negative)
