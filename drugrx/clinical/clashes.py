"""Interactions between a drug and those on a case's record."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from drugrx.clinical.cases import listed
from drugrx.evaluation.schema import Schema

NOT_CHECKED = "not checked"


class Clashes:
    def __init__(self, schema: Schema) -> None:
        self.names = pa.array(schema.drugs, pa.string())
        self.pairs = csr_array(schema.knowledge.clashes(schema.drugs))
        covered = schema.knowledge.interactions or {}
        self.unlisted = np.array([drug not in covered for drug in schema.drugs])

    def of(self, given: csr_array, case: np.ndarray, drug: np.ndarray) -> pd.Categorical:
        """The drugs on the record of each `case` that clash with `drug`, as text.

        A `drug` past the last is one that the run does not know.
        """
        both = given[case] * self.pairs[drug.clip(max=len(self.names) - 1)]
        unlisted = np.append(self.unlisted, True).take(drug, mode="clip")
        lists = pa.LargeListArray.from_arrays(both.indptr, self.names.take(both.indices))
        # An empty cell would read as "safe" for a drug of which nothing is known.
        text = pc.if_else(unlisted, NOT_CHECKED, pc.binary_join(lists, "; "))
        return text.dictionary_encode().to_pandas().array

    def notices(self, given: csr_array) -> list[str]:
        drugs = np.unique(given.indices)
        names = self.names.take(drugs[self.unlisted[drugs]]).to_pylist()
        return [f"Not in the interaction data, so not checked: {listed(names)}."] * bool(names)
