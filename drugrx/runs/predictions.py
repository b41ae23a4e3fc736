"""A run's `predictions.parquet`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drugrx.data.cohort import Cohort
from drugrx.evaluation.folds import Fold

CELLS_PER_GROUP = 4_000_000
TEXT = pa.dictionary(pa.int32(), pa.string())
COLUMNS = pa.schema(
    {"case": TEXT, "drug": TEXT, "part": TEXT, "label": pa.int8(), "score": pa.float32()}
)


def write_predictions(
    path: Path, cohort: Cohort, fold: Fold, val: np.ndarray, test: np.ndarray
) -> None:
    """One row per validation and test cell, with the source's own ids."""
    cases, drugs = pa.array(cohort.cases["case"]), cohort.drugs["drug"].tolist()
    # Without the Arrow schema, readers get plain text and not categories.
    options = {"store_schema": False, "use_dictionary": ["case", "drug", "part"]}
    with pq.ParquetWriter(path, COLUMNS, **options) as writer:
        for name, part, scores in (("val", fold.task.val, val), ("test", fold.test, test)):
            step = max(1, CELLS_PER_GROUP * len(part) // part.n_cells)
            for start in range(0, len(part), step):
                rows = slice(start, start + step)
                row, drug, label = part.cells(rows)
                columns = [
                    _text(row - start, cases.take(fold.rows[name][rows]).to_pylist()),
                    _text(drug, drugs),
                    _text(np.zeros_like(drug), [name]),
                    label.view(np.int8),
                    scores[row, drug],
                ]
                writer.write_table(pa.table(columns, schema=COLUMNS))


def _text(codes: np.ndarray, values: list[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32, copy=False), values, safe=False)
