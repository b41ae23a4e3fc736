"""The paper's two relation-wise GCN layers, with all relations merged into a few products.

The first layer's input never changes. So it is aggregated once, and the batch statistics of each
node type follow from a small covariance matrix. Only what a pair's score depends on is computed.
"""

import math

import numpy as np
import torch
from scipy.linalg import block_diag
from scipy.sparse import block_diag as sparse_block_diag
from scipy.sparse import csr_array, hstack
from torch import Tensor, nn

from drugrx.models.graph.nodes import Graph
from drugrx.models.nn.dropout import ReluDropout
from drugrx.models.nn.tensors import Sparse

EPSILON = 1e-5  # as in `nn.BatchNorm1d`


def by_degree(edges: csr_array, axis: int) -> np.ndarray:
    """One over the root of each column's (axis 0) or row's (axis 1) degree, and 0 for none."""
    degrees = edges.count_nonzero(axis=axis)
    return ((degrees > 0) / np.sqrt(np.maximum(degrees, 1))).astype(np.float32)


def from_patients_side(relations: list[csr_array]) -> csr_array:
    """[patients, nodes of all types], normalised by each patient's degree in each relation."""
    return hstack([edges * by_degree(edges, 1)[:, None] for edges in relations], format="csr")


class Wiring:
    """The constants of a graph. Groups are its types, patients last.

    `charted` is, for each drug, the share of the patients whose record could have shown it.
    """

    def __init__(self, graph: Graph, charted: np.ndarray, device: torch.device) -> None:
        inward, outward = list(graph.inward.values()), list(graph.outward.values())
        node_weights = np.concatenate([by_degree(edges, 0) for edges in inward]) / len(inward)
        to_nodes = [csr_array(_symmetric(edges).T) for edges in outward]
        heard = [_symmetric(edges) @ np.ones((edges.shape[1], 1), np.float32) for edges in inward]
        inputs = [edges @ graph.patients for edges in to_nodes]
        inputs.append(np.hstack(heard) / len(inward))

        means = [values.mean(axis=0, dtype=np.float64) for values in inputs]
        centred = [values - mean for values, mean in zip(inputs, means, strict=True)]
        covariance = block_diag(*(values.T @ values / len(values) for values in centred))
        # A patient's hidden state is read only by the drugs that it sends to.
        (senders,) = np.nonzero(np.diff(outward[-1].indptr))
        centred[-1] = centred[-1][senders]
        blocks = (centred, [np.ones((len(values), 1)) for values in centred])

        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=device)

        self.sizes = [len(values) for values in centred]
        self.inputs = Sparse(hstack([sparse_block_diag(block) for block in blocks]), device)
        self.covariance = tensor(covariance)
        self.groups = tensor(block_diag(*map(np.ones_like, means)))  # [groups, input columns]
        self.node_weights = tensor(node_weights)[:, None]
        self.to_patients = Sparse(from_patients_side(inward), device)
        self.to_drugs = Sparse(to_nodes[-1][:, senders], device)
        if (charted < 1).any():
            # A drug's embedding grows with the root of its degree, so gaps would make it look rare.
            self.to_drugs = Sparse(self.to_drugs.matrix * charted[:, None] ** -0.5, device)


def _symmetric(edges: csr_array) -> csr_array:
    return csr_array(edges * by_degree(edges, 1)[:, None] * by_degree(edges, 0))


class RelationalGcn(nn.Module):
    def __init__(
        self, types: int, features: int, hidden: int, embedding: int, dropout: float
    ) -> None:
        super().__init__()
        self.activation = ReluDropout(dropout)
        # Rows: `features` for each relation from patients, then one for each relation to them.
        outward, inward = _glorot(types, features, hidden), _glorot(types, 1, hidden)
        self.first = nn.Parameter(torch.cat([outward.flatten(0, 1), inward.flatten(0, 1)]))
        self.norm_weight = nn.Parameter(torch.ones(types + 1, hidden))
        self.norm_bias = nn.Parameter(torch.zeros(types + 1, hidden))
        # From each type to patients, then from patients to drugs.
        self.second = nn.Parameter(_glorot(types + 1, hidden, embedding))

    def forward(self, wiring: Wiring) -> tuple[Tensor, Tensor]:
        """Messages [nodes, embedding] and drug embeddings [drugs, embedding].

        A patient's embedding is its row of `from_patients_side` times the messages, whether or
        not the patient was in the graph.
        """
        # The batch is the whole training graph, so evaluation uses its statistics too.
        variance = wiring.groups @ (self.first * (wiring.covariance @ self.first))
        scale = self.norm_weight * (variance + EPSILON).rsqrt()
        hidden = wiring.inputs @ torch.cat([self.first * (wiring.groups.T @ scale), self.norm_bias])
        *nodes, patients = self.activation(hidden).split(wiring.sizes)
        *inward, outward = self.second.unbind()
        messages = torch.cat(
            [states @ weight for states, weight in zip(nodes, inward, strict=True)]
        )
        return messages * wiring.node_weights, (wiring.to_drugs @ patients) @ outward


def _glorot(relations: int, inputs: int, outputs: int) -> Tensor:
    bound = math.sqrt(6 / (inputs + outputs))
    return torch.empty(relations, inputs, outputs).uniform_(-bound, bound)
