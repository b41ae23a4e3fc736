"""What keeps a published aggregate from pointing at a person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FEWEST_PATIENTS = 11


@dataclass(frozen=True)
class Pooled:
    """Groups by falling size, then perhaps a pool of all others. None, if all are too few."""

    kept: np.ndarray
    """The codes of the groups that stand alone."""
    joined: np.ndarray
    """The codes of those that could have, and are in the pool."""
    of_case: np.ndarray
    """Each case's place among the groups, of which the pool is the last."""
    patients: np.ndarray
    """[samples, groups]"""

    @property
    def has_pool(self) -> bool:
        return self.patients.shape[1] > len(self.kept)


def pool_small_groups(
    codes: np.ndarray, patient: np.ndarray, samples: Sequence[np.ndarray], most: int | None = None
) -> Pooled:
    """So that every group has enough patients in each of the `samples`, which hold row numbers.

    `codes` and `patient` number each case's group and patient from zero.
    """

    def sizes(group: np.ndarray, count: int) -> np.ndarray:
        distinct = (np.unique(patient[rows] * count + group[rows]) for rows in samples)
        return np.array([np.bincount(keys % count, minlength=count) for keys in distinct])

    found = sizes(codes, codes.max() + 1)
    order = np.argsort(-found.sum(axis=0), kind="stable")
    large = order[found.min(axis=0)[order] >= FEWEST_PATIENTS][:most]
    # A small remainder could be worked out from the totals, so it takes in another group.
    for count in range(len(large), -1, -1):
        place = np.full(found.shape[1], count)
        place[large[:count]] = np.arange(count)
        patients = sizes(place[codes], count + 1)
        if not patients[:, -1].any():
            return Pooled(large[:count], large[count:], place[codes], patients[:, :-1])
        if patients[:, -1].min() >= FEWEST_PATIENTS:
            return Pooled(large[:count], large[count:], place[codes], patients)
    return Pooled(large[:0], large[:0], np.full(len(codes), -1), found[:, :0])
