"""Measures of a ranking, from two sorted arrays and with ties shared out exactly."""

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

    def average_precision(self) -> float:
        return float((self.hits * self.precision).sum() / self.n_positive)

    def best_threshold(self, measure: str) -> float:
        """The score from which on to say yes, for the highest `accuracy` or `f1`."""
        f1 = self.true / (self.true + self.false + self.n_positive)
        return float(self.scores[np.argmax(f1 if measure == "f1" else self.true - self.false)])

    def curves(self, points: int = 100) -> dict[str, list[float]]:
        """The precision-recall and ROC curves, where recall first reaches each of equal steps."""
        at = np.searchsorted(self.true, np.linspace(0, self.n_positive, points + 1))
        recall = self.true[at] / self.n_positive
        curves = {
            "recall": recall,
            "precision": self.precision[at],
            "fpr": np.r_[0, self.false[at][1:-1] / self.n_negative, 1],
            "tpr": np.r_[0, recall[1:-1], 1],
        }
        return {name: values.round(5).tolist() for name, values in curves.items()}
