"""What doctors prescribe in a cohort: how often, and which drugs together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from drugrx.data.cohort import Cohort
from drugrx.evaluation.associations import dependency
from drugrx.evaluation.disclosure import FEWEST_PATIENTS
from drugrx.evaluation.folds import uncharted_cells
from drugrx.evaluation.records import ones_at
from drugrx.plotting import shortened
from drugrx.report.blocks import Cell, Gap, Table
from drugrx.report.studies import MOST_DRUGS, Study

LONGEST_REGIMEN = 5
TOO_FEW = Gap(f"Under {FEWEST_PATIENTS} patients.")


@dataclass(frozen=True)
class Prescriptions:
    """Some cases of a cohort, and its commonest drugs."""

    given: csr_array
    """[cases, drugs], the commonest first"""
    charted: np.ndarray
    """bool, likewise: where the record could have shown the drug."""
    drugs: list[str]
    names: list[str]
    regimens: np.ndarray
    """Each case's number of drugs, the rare ones included."""
    patient: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, rows: np.ndarray) -> Prescriptions:
        positives = cohort.outcomes[cohort.outcomes["label"]]
        shape = (len(cohort.cases), len(cohort.drugs))
        given = ones_at(positives["case"].to_numpy(), positives["drug"].to_numpy(), shape)
        top = np.argsort(-given[cohort.scored].count_nonzero(axis=0), kind="stable")[:MOST_DRUGS]
        drugs = cohort.drugs.iloc[top]
        gaps = uncharted_cells(cohort)
        gaps = csr_array(shape) if gaps is None else gaps
        return cls(
            given[rows][:, top],
            gaps[rows][:, top].toarray() == 0,
            drugs["drug"].tolist(),
            drugs["name"].fillna(drugs["drug"]).tolist(),
            np.diff(given.indptr)[rows],
            pd.factorize(cohort.cases["patient"].iloc[rows])[0],
        )

    def with_drug(self, column: int) -> np.ndarray:
        return self.given[:, [column]].toarray().ravel() > 0

    def patients(self, cases: np.ndarray) -> int:
        """How many have a case in the mask `cases`."""
        return int(np.count_nonzero(np.bincount(self.patient[cases])))

    def patients_with(self, marks: csr_array, cases: np.ndarray) -> np.ndarray:
        """For each column of `marks` [cases, columns], the patients who have it in such a case."""
        (rows,) = np.nonzero(cases)
        owners = ones_at(self.patient[rows], rows, (len(cases), len(cases)))
        return (owners @ marks).count_nonzero(axis=0)


def frequencies(study: Study, found: Prescriptions) -> Table:
    groups = [(name, found.with_drug(column)) for column, name in enumerate(found.names)]
    # Rare sizes are pooled with all larger ones. Hidden alone, they would follow from the total.
    for size in range(int(found.regimens.min()), int(found.regimens.max()) + 1):
        exactly, more = found.regimens == size, found.regimens > size
        few = min(found.patients(exactly), found.patients(more)) < FEWEST_PATIENTS
        if size >= LONGEST_REGIMEN or few:
            groups.append((f"{size} or more drugs", exactly | more))
            break
        groups.append((f"{size} drug" + "s" * (size != 1), exactly))
    rows: list[list[Cell | str]] = []
    totals = [*found.charted.sum(axis=0).tolist(), *[len(found.patient)] * len(groups)]
    for (label, cases), total in zip(groups, totals, strict=False):
        count = int(cases.sum())
        share = count / max(total, 1)
        cells = [Cell(f"{count:,}", value=count), Cell(f"{share:.1%}", value=share)]
        shown = found.patients(cases) >= FEWEST_PATIENTS
        rows.append([label, *(cells if shown else [Cell(gap=TOO_FEW)] * 2)])
    return Table(
        name=study.name("prescription_frequency"),
        title=f"Prescription frequency in {study.data.name}",
        source=study.data.label,
        header=["Prescribed", "Cases", "Share"],
        rows=rows,
        notes=[
            f"Of {len(found.patient):,} cases. At most the {MOST_DRUGS} commonest drugs.",
            *["A drug's share is of the cases in which it is charted."] * (not found.charted.all()),
        ],
    )


def dependencies(study: Study, found: Prescriptions) -> Table:
    rows: list[list[Cell | str]] = []
    for row, values in enumerate(dependency(found.given, csr_array(found.charted))):
        patients = found.patients_with(found.given, found.with_drug(row))
        cells = [
            Cell(f"{value:.2f}", value=value) if count >= FEWEST_PATIENTS else Cell(gap=TOO_FEW)
            for value, count in zip(values.tolist(), patients, strict=True)
        ]
        cells[row] = Cell()
        rows.append([found.names[row], *cells])
    return Table(
        name=study.name("prescription_dependency"),
        title=f"Drug dependency in {study.data.name}",
        source=study.data.label,
        header=["Drug", *(shortened(name, 16) for name in found.names)],
        rows=rows,
        notes=[
            "P(A and B) / (P(A) P(B)). Above 1, two drugs go together more often than by chance."
        ],
    )
