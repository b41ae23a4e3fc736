"""Telling a fit that trained from one that did not, by comparing it with the untrained model."""

import math
from dataclasses import dataclass

import numpy as np

from drugrx.errors import InputError

# Validation losses, as multiples of the untrained one.
NO_BETTER = 1.25  # a sound fit with nothing to learn stays near 1
DIVERGED = 30  # the first steps at a sound rate reach 9
PAST_OVERFITTING = 1000  # ten cases learned by heart reach 100
FAIR_TRIAL = 10  # epochs; a shorter fit may end before its first steps have settled
LEAST_MOVE, LEAST_MOVE_PER_EPOCH = 1e-3, 2e-5  # Adam moves a weight by about its rate in a step
SAME, DISTINCT = 1e-6, 1e-4  # of logits: what rounding explains, and what it cannot


@dataclass(frozen=True)
class Health:
    """`history` has a row per epoch, as in `Session`."""

    lr: float
    untrained_loss: float
    """On validation."""
    first_loss: float
    """The training loss of the first step."""

    def is_wild(self, row: dict[str, float]) -> bool:
        limit = PAST_OVERFITTING if row["train_loss"] < self.first_loss else DIVERGED
        return not _is_finite(row) or self._is_over(row["val_loss"], limit)

    def has_diverged(self, history: list[dict[str, float]]) -> bool:
        """A fit may recover from a wild start, so until it has learned only NaN or inf ends it."""
        return self.is_wild(history[-1]) and (not _is_finite(history[-1]) or self._learned(history))

    def require_progress(self, history: list[dict[str, float]], planned_epochs: int) -> None:
        tame = [row for row in history if not self.is_wild(row)]
        # A small cohort may overfit from the start, but then its training loss falls.
        no_better = planned_epochs >= FAIR_TRIAL and all(
            self._is_over(row["val_loss"], NO_BETTER) and row["train_loss"] >= self.first_loss
            for row in tame
        )
        if no_better or (len(tame) < len(history) and not self._learned(history)):
            least = np.fmin.reduce([row["val_loss"] for row in history])
            raise self._failure(
                f"its validation loss was {self.untrained_loss:.3g} before the first step, "
                f"{least:.3g} at best after it, and {history[-1]['val_loss']:.3g} at the end",
                "a lower model.lr",
            )

    def require_movement(self, farthest: float, epochs: int) -> None:
        if farthest < min(LEAST_MOVE, LEAST_MOVE_PER_EPOCH * epochs):
            raise self._failure(f"no weight moved by more than {farthest:.1g}", "a higher model.lr")

    def require_life(self, untrained: np.ndarray, trained: np.ndarray) -> None:
        """Both are the logits [cases, drugs] of the same cases."""
        if _spread(untrained) > DISTINCT and _spread(trained) <= SAME:
            raise self._failure(
                "its units died, so it gives nearly all cases the same scores",
                "a lower model.lr or model.weight_decay",
            )

    def note(self, history: list[dict[str, float]], kept: int) -> str | None:
        """Epochs count from 0, as the run's curves do."""
        if self.is_wild(history[-1]):
            fault = f"diverged in epoch {len(history) - 1} and stopped"
        elif any(map(self.is_wild, history)):
            fault = "diverged at first, then recovered"
        else:
            return None
        return f"{fault}; the weights are those of epoch {kept}. Try a lower model.lr"

    def _learned(self, history: list[dict[str, float]]) -> bool:
        return any(_is_finite(row) and row["val_loss"] < self.untrained_loss for row in history)

    def _is_over(self, loss: float, times: float) -> bool:
        """It also suits a lesson whose loss is minus some measure."""
        return loss - self.untrained_loss > (times - 1) * abs(self.untrained_loss)

    def _failure(self, fault: str, remedy: str) -> InputError:
        return InputError(
            f"With model.lr={self.lr:g} the model never trained: {fault}. Try {remedy}."
        )


def _is_finite(row: dict[str, float]) -> bool:
    return all(map(math.isfinite, row.values()))


def _spread(logits: np.ndarray) -> float:
    """How far most cases lie apart on any one drug, as a share of its logit if that is over 1."""
    low, high = np.quantile(logits, [0.1, 0.9], axis=0)
    return ((high - low) / np.maximum(1, abs(high))).max()
