"""A few invented cases and their scores, stored with a model.

Scoring them again tells whether today's code still makes of the weights what it did in training.
"""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from drugrx.evaluation.records import Records, Visits
from drugrx.evaluation.schema import Schema
from drugrx.models.base import Model

PROBE = "probe.npz"
CASES, EARLIER, ENTRIES = 12, 6, 8
TOLERANCE = {"cpu": 1e-4, "cuda": 5e-3}  # a model is checked on the CPU, wherever it trained


def write_probe(file: Path, model: Model, schema: Schema, device: str = "cpu") -> None:
    arrays = _invented(schema)
    first, second = (_scores(model, arrays, schema) for _ in range(2))
    # A model may score at random, as with dropout left on.
    tolerance = TOLERANCE[device] + 4 * np.abs(first - second).max()
    with file.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, scores=first, tolerance=tolerance, **arrays)


def drift(file: Path, model: Model, schema: Schema) -> float:
    """The largest change in a score, or zero if all are within rounding."""
    with np.load(file, allow_pickle=False) as stored:
        arrays = dict(stored)
    gap = np.abs(_scores(model, arrays, schema) - arrays["scores"]).max()
    return 0.0 if gap <= arrays["tolerance"] else float(gap)


def _invented(schema: Schema) -> dict[str, np.ndarray]:
    """From the schema alone. The first case has nothing known, and the last rows are history."""
    rng, rows = np.random.default_rng(0), CASES + EARLIER

    def marks(width: int) -> np.ndarray:
        return rng.random((rows, width)) < min(0.4, ENTRIES / max(width, 1))

    numbers = schema.means + rng.normal(size=(CASES, len(schema.numbers))) * schema.spreads
    sizes = np.array([len(values) for values in schema.categories.values()], int)
    categories = rng.random((CASES, len(sizes))) * sizes
    events, doses = marks(schema.n_events), marks(schema.n_drugs) * rng.integers(1, 6, (rows, 1))
    history = (rng.random((CASES, EARLIER)) < 0.3) & schema.has_history
    numbers[0], categories[0], events[0], history[0] = np.nan, -1, False, False
    doses[: CASES if schema.target == "resistance" else CASES // 2] = 0
    return {
        "numbers": numbers.astype(np.float32),
        "categories": categories.astype(np.int32),
        "events": events,
        "doses": doses.astype(np.int8),
        "history": history,
    }


def _scores(model: Model, arrays: dict[str, np.ndarray], schema: Schema) -> np.ndarray:
    def visits(rows: slice) -> Visits:
        events, doses = (csr_array(arrays[name][rows], dtype="f4") for name in ("events", "doses"))
        return Visits(events=events, given=doses.sign(), count=doses, amount=10 * doses)

    cases = len(arrays["history"])
    records = Records(
        **vars(visits(slice(cases))),
        schema=schema,
        numbers=arrays["numbers"].copy(),
        categories=arrays["categories"].copy(),
        history=csr_array(arrays["history"], dtype=np.float32),
        past=visits(slice(cases, None)),
    )
    # The score of a drug on record is never read.
    return np.nan_to_num(model.score(records), nan=-1) * (arrays["doses"][:cases] == 0)
