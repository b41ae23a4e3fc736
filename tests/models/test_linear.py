import pytest
import torch

from drugrx.models.nn.linear import FEWEST_ROWS, TallLinear


@pytest.mark.parametrize("rows", [1, FEWEST_ROWS, FEWEST_ROWS + 37])
@pytest.mark.parametrize("bias", [True, False])
def test_it_gives_the_outputs_and_gradients_of_a_plain_layer(rows, bias):
    torch.manual_seed(0)
    layer, x = TallLinear(7, 5, bias), torch.randn(rows, 7, requires_grad=True)
    found = []
    for y in (layer(x), torch.nn.Linear.forward(layer, x)):
        found.append([y, *torch.autograd.grad(y.sin().mean(), [x, *layer.parameters()])])
    torch.testing.assert_close(*found)
