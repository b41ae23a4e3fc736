"""EASE's closed form (Steck 2019)."""

import numpy as np


def on_the_others(inverse: np.ndarray) -> np.ndarray:
    """Weights [inputs, outputs] of a ridge regression of each column of X on all its others.

    `inverse` is that of XᵀX + penalty · I.
    """
    return np.eye(len(inverse)) - inverse / inverse.diagonal()
