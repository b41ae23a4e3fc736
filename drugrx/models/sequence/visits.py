"""A case as the last of its patient's visits, encoded as GAMENet and SafeDrug do."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from drugrx.evaluation.records import Records, row_numbers
from drugrx.evaluation.schema import Schema
from drugrx.models.features import attribute_features, n_attribute_features
from drugrx.models.nn.tensors import Sparse

Pooling = Literal["mean", "sum"]


def _event_streams(schema: Schema) -> list[np.ndarray]:
    """Columns of `Records.events`: all but procedures, then the procedures if there are any."""
    columns = np.arange(schema.n_events)
    if "procedure" not in schema.events:
        return [columns]
    procedures = schema.event_columns("procedure")
    return [np.delete(columns, procedures), columns[procedures]]


def _stream_sizes(schema: Schema) -> list[int]:
    first, *others = map(len, _event_streams(schema))
    return [first + n_attribute_features(schema), *others]


@dataclass(frozen=True)
class Batch:
    """The earlier visits of some cases, and then the cases themselves."""

    codes: list[Sparse]
    """For each stream, [visits, codes]."""
    case: Tensor
    step: Tensor
    """For each visit, its case and its place in that case's sequence, from 0 for the oldest."""
    lengths: Tensor
    """For each case, the number of its visits. It stays on the CPU, as packing requires."""
    past_drugs: csr_array
    """[earlier visits, drugs]."""

    @property
    def n_earlier(self) -> int:
        return self.past_drugs.shape[0]

    def padded(self, values: Tensor) -> Tensor:
        """From [the first so many visits, width] to [cases, steps, width], with zeros between."""
        places = (self.case[: len(values)], self.step[: len(values)])
        shape = (len(self.lengths), int(self.lengths.max()), values.shape[1])
        return values.new_zeros(shape).index_put(places, values)


class Sequences:
    """Attributes join the first stream of the current visit. The case's own drugs are no input."""

    def __init__(self, records: Records, pooling: Pooling) -> None:
        # A model that never saw an earlier visit has not learned what to do with one.
        known = records.schema.has_history
        self.history = records.history if known else csr_array(records.history.shape)
        self.past_drugs = records.past.given
        events = vstack([records.past.events, records.events], format="csr")
        self.streams = [events[:, columns] for columns in _event_streams(records.schema)]
        if pooling == "mean":
            self.streams = [
                csr_array(codes * (1 / np.maximum(np.diff(codes.indptr), 1))[:, None])
                for codes in self.streams
            ]
        attributes = attribute_features(records)
        blank = csr_array((len(records.past), attributes.shape[1]))
        self.streams[0] = hstack([self.streams[0], vstack([blank, attributes])], format="csr")

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        history = self.history[rows].sorted_indices()
        case, earlier = row_numbers(history), np.diff(history.indptr)
        step = np.arange(history.nnz) - history.indptr[case]
        visits = np.r_[history.indices, history.shape[1] + rows]
        return Batch(
            [Sparse(codes[visits], device) for codes in self.streams],
            torch.as_tensor(np.r_[case, np.arange(len(rows))], device=device),
            torch.as_tensor(np.r_[step, earlier], device=device),
            torch.as_tensor(earlier + 1),
            self.past_drugs[history.indices],
        )


class VisitEncoder(nn.Module):
    """Pooled embeddings and a GRU for each stream, and a linear layer on both."""

    def __init__(self, schema: Schema, width: int, state_width: int, dropout: float) -> None:
        super().__init__()
        sizes = _stream_sizes(schema)
        self.embeddings = nn.ParameterList(torch.empty(n, width).uniform_(-0.1, 0.1) for n in sizes)
        self.grus = nn.ModuleList(nn.GRU(width, state_width, batch_first=True) for _ in sizes)
        self.dropout = nn.Dropout(dropout)
        self.query = nn.Sequential(nn.ReLU(), nn.Linear(len(sizes) * state_width, width))

    def forward(self, batch: Batch) -> Tensor:
        """The query after each visit: [visits, width], in the order of the batch."""
        states = []
        for codes, embedding, gru in zip(batch.codes, self.embeddings, self.grus, strict=True):
            visits = batch.padded(self.pooled(codes, embedding))
            packed = pack_padded_sequence(visits, batch.lengths, True, enforce_sorted=False)
            states.append(pad_packed_sequence(gru(packed)[0], True)[0][batch.case, batch.step])
        return self.query(torch.cat(states, dim=1))

    def pooled(self, codes: Sparse, embedding: Tensor) -> Tensor:
        """[visits, width]. Dropout acts on each code's embedding, before they are pooled."""
        if not self.training:
            return codes @ embedding
        each = self.dropout(embedding.index_select(0, codes.columns)) * codes.values[:, None]
        visit = torch.as_tensor(row_numbers(codes.matrix), dtype=torch.int64, device=codes.device)
        return each.new_zeros(codes.matrix.shape[0], each.shape[1]).index_add(0, visit, each)
