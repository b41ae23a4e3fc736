"""What is known of a cohort's drugs from outside the cohort."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """Keyed by the cohort's drug ids. None means that nothing of that kind was loaded."""

    interactions: dict[str, list[str]] | None = None
    """For each drug that the interaction data lists, the drugs that it clashes with."""
    smiles: dict[str, str] | None = None
    notes: dict[str, str] = field(default_factory=dict)
    """Origin and coverage, in words and without paths. Runs record them."""

    def clashes(self, drugs: list[str]) -> np.ndarray:
        """A symmetric bool [drugs, drugs] matrix, all false without interaction data."""
        column = {drug: number for number, drug in enumerate(drugs)}
        matrix = np.zeros((len(drugs), len(drugs)), bool)
        for drug, others in (self.interactions or {}).items():
            if drug in column:
                matrix[column[drug], [column[other] for other in others if other in column]] = True
        return matrix | matrix.T
