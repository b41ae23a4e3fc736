"""Feature rows of (case, drug) pairs, for the classifiers that know nothing of graphs.

A row is a case's side followed by a drug's side, so that scoring every pair needs each side once.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from drugrx.chunks import chunks
from drugrx.evaluation.folds import Part, Task
from drugrx.evaluation.records import Records
from drugrx.models.base import Model
from drugrx.models.features import (
    attribute_features,
    case_features,
    drug_rates,
    latest_visit,
    log_size,
    unknown_sums,
)
from drugrx.settings import at_least, positive

FEW_CELLS = 50_000  # so few are all kept, however rare the positives
CELLS_PER_POSITIVE = 5
CANDIDATES_PER_COLUMN = 16
RAREST = 0.005  # of the cases; a rarer column costs as much as any other and tells little
PROFILE_WIDTH = 8


class Cells(NamedTuple):
    row: np.ndarray
    drug: np.ndarray
    label: np.ndarray


@dataclass(kw_only=True)
class PairModel(Model):
    features: Literal["full", "paper"] = "full"
    """`paper` is the case's attributes alone, so that all its drugs get the same score."""
    max_columns: int = positive(128)
    """Of the case's features, and again of the drugs on its record."""
    max_cells: int = at_least(1000, 200_000)

    def fit_features(self, task: Task) -> None:
        train, full = task.train, self.features == "full"
        features = self._features(train.records)
        common = _commonest(features, CANDIDATES_PER_COLUMN * self.max_columns)
        rates = drug_rates(task)
        links = _associations(features[:, common], task, rates)
        chosen = _highest((links**2).sum(axis=1), self.max_columns)
        on_record = _commonest(train.records.given, self.max_columns * full)
        self.arrays |= {"columns": common[chosen], "on_record": on_record}

        self.arrays["remembers"] = np.array(full and task.schema.has_history)
        self.arrays["profiles"] = np.zeros((len(rates), 0), np.float32)
        if full:
            together = _associations(train.records.given[:, on_record], task, rates)
            together[np.arange(len(on_record)), on_record] = 0
            profiles = [logit(rates), _ranks(rates), *_components(np.r_[links[chosen], together])]
            self.arrays["profiles"] = np.stack(profiles, axis=1, dtype=np.float32)

    def case_side(self, records: Records) -> np.ndarray:
        """[cases, features]: chosen features, drugs on record, and the record's size."""
        on_record = self.arrays["on_record"]
        sizes = np.diff(records.given.indptr)[:, None] * (len(on_record) > 0)
        features = self._features(records)[:, self.arrays["columns"]]
        return np.hstack(
            [features.toarray(), records.given[:, on_record].toarray(), log_size(sizes)]
        )

    def case_sides(self, records: Records, cells: Cells) -> np.ndarray:
        """The case's side of each cell, as if the cell's drug were not on the record.

        That is how a scored cell looks. A size that still counted the drug would be one more than
        the drugs shown for the positives alone, and so give the label away.
        """
        used, row = np.unique(cells.row, return_inverse=True)
        sides, on_record = self.case_side(records[used])[row], self.arrays["on_record"]
        if len(on_record):
            (own,) = np.nonzero(records.given[cells.row, cells.drug])
            sides[own, -1] = log_size(np.diff(records.given.indptr)[cells.row[own]] - 1)
            own = own[np.isin(cells.drug[own], on_record)]
            columns = np.searchsorted(on_record, cells.drug[own]) + len(self.arrays["columns"])
            sides[own, columns] = 0
        return sides

    def recency(self, records: Records) -> csr_array:
        """[cases, drugs]: 2 if the patient had the drug at the last visit, 1 if only before."""
        if not self.arrays["remembers"]:
            return csr_array(records.given.shape, dtype=np.int8)
        ever = (records.history @ records.past.given).sign()
        return (ever + latest_visit(records) @ records.past.given).astype(np.int8)

    def drug_side(self, drug: np.ndarray, recency: np.ndarray | int) -> np.ndarray:
        profiles = self.arrays["profiles"][drug]
        if not self.arrays["remembers"]:
            return profiles
        flags = np.broadcast_to(recency, len(drug))[:, None] > np.arange(2)
        return np.hstack([profiles, flags])

    def pair_rows(self, records: Records, cells: Cells) -> np.ndarray:
        recency = self.recency(records)[cells.row, cells.drug]
        return np.hstack([self.case_sides(records, cells), self.drug_side(cells.drug, recency)])

    def samples(self, task: Task, seed: int) -> tuple[Cells, Cells]:
        """Training and validation cells, with the commoner label thinned out at one rate in both.

        `arrays["shift"]` is what to add to a logit learned from them, to undo the thinning.
        """
        positives, cells = task.train.positive.nnz, task.train.n_cells
        budget = min(self.max_cells, max(FEW_CELLS, CELLS_PER_POSITIVE * positives))
        counts = np.array([cells - positives, positives])
        kept = np.minimum(1, np.maximum(budget / 2, budget - counts[::-1]) / counts)
        self.arrays["shift"] = np.array(np.log(kept[0] / kept[1]), np.float32)
        rng = np.random.default_rng(seed)
        return sample(task.train, kept, rng), sample(task.val, kept, rng)

    def _features(self, records: Records) -> csr_array:
        return case_features(records) if self.features == "full" else attribute_features(records)


def sample(part: Part, kept: np.ndarray, rng: np.random.Generator) -> Cells:
    """The shares `kept` of the negative and of the positive cells, rounded up."""
    samples = []
    for rows in chunks(len(part), part.n_cells / len(part)):
        row, drug, label = part.cells(rows)
        keep = np.zeros(len(label), bool)
        for places, share in zip(map(np.flatnonzero, (~label, label)), kept, strict=True):
            keep[rng.choice(places, int(np.ceil(share * len(places))), replace=False)] = True
        samples.append((row[keep], drug[keep], label[keep]))
    return Cells(*map(np.concatenate, zip(*samples, strict=True)))


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """The ascending places of the `count` highest values above zero."""
    places = np.argsort(-values, kind="stable")[:count]
    return np.sort(places[values[places] > 0])


def _commonest(matrix: csr_array, count: int) -> np.ndarray:
    cases = matrix.count_nonzero(axis=0)
    return _highest(cases * (cases >= RAREST * matrix.shape[0]), count)


def _ranks(rates: np.ndarray) -> np.ndarray:
    """A number of its own for each drug, even where two are equally common."""
    return np.argsort(np.argsort(rates, kind="stable")) / len(rates)


def _associations(features: csr_array, task: Task, rates: np.ndarray) -> np.ndarray:
    """[features, drugs]: how far a drug's positives depart from chance, in standard deviations."""
    train, features = task.train, features.astype(np.float64)
    means = features.mean(axis=0)
    variances = features.power(2).mean(axis=0) - means**2
    positives = train.positive.sum(axis=0)
    # Under `pairs` a record shows the part's positives, and other charted cells count as not given.
    if (unknown := unknown_sums(task, features)) is None:
        expected = np.outer(means, positives)
    else:
        expected = (len(train) * means[:, None] - unknown) * rates
    excess = (features.T @ train.positive).toarray() - expected
    spreads = np.sqrt(np.outer(variances.clip(1e-9), (positives + 1) * (1 - rates)))
    return excess / spreads * (variances > 1e-9)[:, None]


def _components(links: np.ndarray) -> np.ndarray:
    """[components, drugs]: drugs that go with the same features come out close together."""
    scaled = links / (np.linalg.norm(links, axis=0) + 1e-9)
    return np.linalg.svd(scaled, full_matrices=False)[2][:PROFILE_WIDTH] * np.sqrt(links.shape[1])
