"""The floor: how common a drug is."""

from dataclasses import dataclass

import numpy as np

from drugrx.evaluation.folds import Task
from drugrx.evaluation.records import Records
from drugrx.models.base import Model, Session
from drugrx.models.features import drug_rates


@dataclass(kw_only=True)
class Popularity(Model):
    weighted: bool = False
    """Scale each drug's rate by the number of drugs on the case's record."""

    def fit(self, task: Task, session: Session) -> None:
        train = task.train
        self.arrays["rates"] = drug_rates(task)
        self.arrays["usual_count"] = np.array(train.records.given.nnz / len(train))
        if self.weighted and task.hides_rows:
            session.notes["record"] = "held-out cases have no drug on record to weight by"

    def score_chunk(self, records: Records) -> np.ndarray:
        rates = self.arrays["rates"]
        if not self.weighted:
            return np.broadcast_to(rates, (len(records), len(rates)))
        # The half keeps the drugs in order for a case with none on record.
        weight = (np.diff(records.given.indptr) + 0.5) / (self.arrays["usual_count"] + 0.5)
        odds = weight[:, None] * rates / (1 - rates)
        return odds / (1 + odds)
