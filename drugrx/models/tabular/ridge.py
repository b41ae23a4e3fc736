"""EASE's closed form (Steck 2019)."""

import numpy as np


def on_the_others(inverse: np.ndarray, filled: np.ndarray | None = None) -> np.ndarray:
    """Weights [inputs, outputs] of a ridge regression of each column of X on all its others.

    `inverse` is that of XᵀX + penalty · I. With `filled` = XᵀF, the outputs are those of X + F.
    """
    weights = np.eye(len(inverse)) + (0 if filled is None else inverse @ filled)
    return weights - inverse * weights.diagonal() / inverse.diagonal()
