"""Sparse matrices on a torch device."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks)")


class Sparse:
    """A constant matrix. `sparse @ dense` has a gradient, which uses a stored transpose."""

    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        self.matrix, self.device = csr_array(matrix), device
        self.starts = torch.as_tensor(np.asarray(self.matrix.indptr, "i4"), device=device)
        self.columns = torch.as_tensor(np.asarray(self.matrix.indices, "i4"), device=device)
        self.values = torch.as_tensor(np.asarray(self.matrix.data, "f4"), device=device)

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.matrix.T, self.device)

    def times(self, dense: Tensor) -> Tensor:
        """The product, with no gradient."""
        dense = dense.detach().contiguous()
        if self.device.type == "cpu":  # where this takes half the time of a sparse tensor's product
            return embedding_bag(
                self.columns, dense, self.starts[:-1], mode="sum", per_sample_weights=self.values
            )
        parts = self.starts, self.columns, self.values
        return torch.sparse_csr_tensor(*parts, self.matrix.shape, check_invariants=False) @ dense

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, sparse: Sparse) -> Tensor:
        ctx.sparse = sparse
        return sparse.times(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return ctx.sparse.transposed.times(gradient), None


def dense(matrix: csr_array, device: torch.device) -> Tensor:
    return torch.as_tensor(matrix.toarray(), dtype=torch.float32, device=device)
