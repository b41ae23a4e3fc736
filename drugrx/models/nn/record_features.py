"""The drugs on a case's record, with their counts and amounts, as a feature matrix."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from drugrx.evaluation.records import Records, row_numbers
from drugrx.models.features import FARTHEST

SUMMARIES = 5


class DoseScales(nn.Module):
    """Per drug, the mean and the inverse spread of log count and log amount. Zero where unseen."""

    means: Tensor
    scales: Tensor

    def __init__(self, drugs: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(2, drugs))
        self.register_buffer("scales", torch.zeros(2, drugs))

    def fit(self, records: Records) -> None:
        for row, values in enumerate(_log_doses(records)):
            drugs, values = records.given.indices[~np.isnan(values)], values[~np.isnan(values)]
            n, total, squares = (
                np.bincount(drugs, values.astype(float) ** power, records.given.shape[1])
                for power in range(3)
            )
            mean = total / np.maximum(n, 1)
            self.means[row] = torch.from_numpy(mean)
            self.scales[row] = torch.from_numpy(
                (n > 0) * np.sqrt((n + 1) / (squares - total * mean + 1))
            )


def n_record_features(drugs: int) -> int:
    return 3 * drugs + SUMMARIES


def record_features(records: Records, doses: DoseScales, dose_weight: float) -> csr_array:
    """Per drug, its presence, count and amount; then how much care the record shows in all."""
    given, logs = records.given, _log_doses(records)
    case, drug, sizes = row_numbers(given), given.indices, np.diff(given.indptr)
    means, scales = doses.means.cpu().numpy()[:, drug], doses.scales.cpu().numpy()[:, drug]
    scaled = np.nan_to_num((logs - means) * scales).clip(-FARTHEST, FARTHEST)
    counts = np.nan_to_num(np.expm1(logs[0])) * (scales[0] > 0)
    summaries = [
        np.log1p(sizes),
        sizes == 0,
        np.log1p(np.bincount(case, counts, len(sizes))) / 2,
        *(np.bincount(case, values, len(sizes)) / np.maximum(sizes, 1) for values in scaled),
    ]
    # Dividing by the root of its length keeps a long record in the range of a short one.
    entries = (
        np.column_stack([np.ones(len(drug)), dose_weight * scaled.T])
        * (2 / np.sqrt(sizes[case]))[:, None]
    )

    starts = 3 * given.indptr.astype(np.int64) + SUMMARIES * np.arange(len(sizes) + 1)
    is_summary = np.zeros(starts[-1], bool)
    is_summary[starts[:-1, None] + np.arange(SUMMARIES)] = True
    values, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    values[is_summary], values[~is_summary] = np.column_stack(summaries).ravel(), entries.ravel()
    columns[is_summary] = np.tile(np.arange(SUMMARIES), len(sizes))
    columns[~is_summary] = (SUMMARIES + 3 * drug[:, None] + np.arange(3)).ravel()
    shape = (len(sizes), n_record_features(given.shape[1]))
    return csr_array((values, columns, starts), shape=shape)


def _log_doses(records: Records) -> np.ndarray:
    return np.log1p(np.stack([records.count.data, records.amount.data]).clip(0))
