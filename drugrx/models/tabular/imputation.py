"""The prescription paper's imputation: a missing value is drawn from those seen in training."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from drugrx.evaluation.records import Records


def category_counts(records: Records) -> list[list[int]]:
    """For each categorical attribute, how often each of its values occurs."""
    return [np.bincount(codes[codes >= 0]).tolist() for codes in records.categories.T]


def with_sampled_gaps(records: Records, counts: list[list[int]], seed: int) -> Records:
    """Numbers come from a normal distribution, and categories by their `counts`."""
    schema = records.schema
    for_numbers, for_categories = np.hsplit(_uniforms(records, seed), [len(schema.numbers)])
    drawn = (ndtri(for_numbers) * schema.spreads + schema.means).astype(np.float32)
    categories = records.categories.copy()
    for codes, draws, seen in zip(categories.T, for_categories.T, counts, strict=True):
        codes[codes < 0] = np.searchsorted(np.cumsum(seen), draws[codes < 0] * sum(seen))
    numbers = np.where(np.isnan(records.numbers), drawn, records.numbers)
    return replace(records, numbers=numbers, categories=categories)


def _uniforms(records: Records, seed: int) -> np.ndarray:
    """[cases, attributes] in (0, 1), from a hash of each record and so of no other case."""
    salts = np.random.default_rng(seed).integers(2**62, size=records.events.shape[1])
    numbers = np.nan_to_num(records.numbers, nan=np.inf)
    table = pd.DataFrame(np.hstack([numbers, records.categories]))
    width, table["events"] = table.shape[1], records.events.astype(np.int64) @ salts
    keys = pd.util.hash_pandas_object(table, index=False).to_numpy()
    places = np.arange(width, dtype=np.uint64) + np.uint64(seed * width)
    bits = pd.util.hash_array((keys[:, None] + places).ravel()).reshape(len(keys), width)
    return ((bits >> 12) + 0.5) / 2**52
