"""Sparse matrices on a torch device."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks)")


def csr_tensor(matrix: csr_array, device: torch.device) -> Tensor:
    starts, columns, values = (
        torch.as_tensor(np.asarray(part, kind), device=device)
        for part, kind in ((matrix.indptr, "i4"), (matrix.indices, "i4"), (matrix.data, "f4"))
    )
    return torch.sparse_csr_tensor(starts, columns, values, matrix.shape, check_invariants=False)


class Sparse:
    """A constant matrix. `sparse @ dense` has a gradient, which uses a stored transpose."""

    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        self.matrix, self.device = csr_array(matrix), device
        self.tensor = csr_tensor(self.matrix, device)

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.matrix.T, self.device)

    def times(self, dense: Tensor, out: Tensor | None = None) -> Tensor:
        """The product, with no gradient."""
        out = dense.new_empty(self.tensor.shape[0], dense.shape[1]) if out is None else out
        return out.addmm_(self.tensor, dense, beta=0)  # `@` would first fill and copy it

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, sparse: Sparse) -> Tensor:
        ctx.sparse = sparse
        return sparse.times(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return ctx.sparse.transposed.times(gradient.contiguous()), None


def dense(matrix: csr_array, device: torch.device) -> Tensor:
    return torch.as_tensor(matrix.toarray(), dtype=torch.float32, device=device)
