"""Sums of decision trees, kept as plain arrays and scored on all pairs at once.

A split tests either the case or the drug. So a pair lands in the one leaf of a tree that both its
case and its drug can reach, and all scores are one product: [cases, leaves] @ [leaves, drugs].
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from drugrx.chunks import chunks
from drugrx.evaluation.records import Records
from drugrx.models.tabular.pairs import PairModel

NODES_PER_GROUP = 8192
CASES_PER_TILE = 1024  # a multiple of 8, so that a tile starts on a byte


class Trees(NamedTuple):
    """Nodes, each after its parent. A row goes `left` if its `feature` is at most `threshold`."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    """How many nodes further on the child stands. Zero at a leaf."""
    right: np.ndarray
    value: np.ndarray
    depth: np.ndarray


@dataclass(kw_only=True)
class TreeModel(PairModel):
    @abstractmethod
    def logits(self, sums: np.ndarray) -> np.ndarray:
        """From the sum of the leaves that a pair lands in."""

    def keep(self, trees: Sequence[Trees]) -> None:
        kinds = (np.int32, np.float64, np.int32, np.int32, np.float32, np.int32)
        for name, kind, parts in zip(Trees._fields, kinds, zip(*trees, strict=True), strict=True):
            self.arrays[name] = np.concatenate(parts).astype(kind)

    def score_chunk(self, records: Records) -> np.ndarray:
        trees = Trees(*(self.arrays[name] for name in Trees._fields))
        cases, recency = self.case_side(records), self.recency(records).toarray()
        drugs = np.arange(records.schema.n_drugs if self.features == "full" else 1)
        sums = leaf_sums(trees, cases, self.drug_side(drugs, 0))
        for level in range(1, recency.max() + 1):
            (rows,) = np.nonzero((recency == level).any(axis=1))
            remembered = leaf_sums(trees, cases[rows], self.drug_side(drugs, level))
            sums[rows] = np.where(recency[rows] == level, remembered, sums[rows])
        return np.broadcast_to(expit(self.logits(sums) + self.arrays["shift"]), recency.shape)


def leaf_sums(trees: Trees, cases: np.ndarray, drugs: np.ndarray) -> np.ndarray:
    """[cases, drugs], for trees that were grown on a case's columns followed by a drug's."""
    sums = np.zeros((len(drugs), len(cases)))
    (roots,) = np.nonzero(trees.depth == 0)
    starts = roots[np.unique(roots // NODES_PER_GROUP, return_index=True)[1]]
    columns = np.ascontiguousarray(cases.T)
    for start, stop in zip(starts, [*starts[1:], len(trees.depth)], strict=True):
        group = Trees(*(array[start:stop] for array in trees))
        by_drug = np.unpackbits(_reach(group, drugs.T, len(columns)), axis=1, count=len(drugs))
        values = by_drug.T * group.value[group.left == 0]
        by_case = _reach(group, columns, 0)
        for rows in chunks(len(cases), cells=CASES_PER_TILE):
            tile, bits = sums[:, rows], by_case[:, rows.start // 8 : (rows.stop + 7) // 8]
            tile += values @ np.unpackbits(bits, axis=1, count=tile.shape[1]).astype(np.float32)
    return sums.T


def _reach(trees: Trees, columns: np.ndarray, offset: int) -> np.ndarray:
    """[leaves, rows] as bits. `columns` [features, rows] start at feature `offset`.

    A split on any other feature lets a row go both ways.
    """
    (splits,) = np.nonzero(trees.left)
    feature = trees.feature - offset
    own = splits[(feature[splits] >= 0) & (feature[splits] < len(columns))]
    tests, which = np.unique(feature[own] + 1j * trees.threshold[own], return_inverse=True)
    passed = np.packbits(columns[tests.real.astype(int)] <= tests.imag[:, None], axis=1)
    reach = np.full((len(feature), passed.shape[1]), 255, np.uint8)
    reach[own + trees.left[own]] = passed[which]
    reach[own + trees.right[own]] = ~passed[which]
    for depth in range(1, trees.depth.max()):
        parents = splits[trees.depth[splits] == depth]
        for step in (trees.left, trees.right):
            reach[parents + step[parents]] &= reach[parents]
    return reach[trees.left == 0]


def steps_to(children: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """`Trees.left` or `right`, from the places of the children within one tree."""
    return np.where(is_leaf, 0, children - np.arange(len(children)))
