"""A linear layer for many rows of few features."""

from torch import Tensor, nn
from torch.nn.functional import conv2d

FEWEST_ROWS = 4096


class TallLinear(nn.Linear):
    """`nn.Linear` on [rows, features], which can take its place.

    On the CPU it runs as a 1 × 1 convolution. That is the same product, and on AMD processors
    torch's library for convolutions does it in half the time of its library for matrices.
    """

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or len(x) < FEWEST_ROWS:
            return super().forward(x)
        image = x[None, None].permute(0, 3, 1, 2)  # [1, features, 1, rows], without a copy
        # Dilating a 1 × 1 kernel changes nothing but torch's choice of library.
        image = conv2d(image, self.weight[:, :, None, None], self.bias, dilation=2)
        return image.permute(0, 2, 3, 1).flatten(0, 2)
