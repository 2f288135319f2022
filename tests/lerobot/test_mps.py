"""What Apple's GPUs lack, taken away from the CPU."""

import pytest
import torch

from surefoot.base.networks import Optimiser, seeded


def trained(second_order):
    with seeded(0):
        network, inputs = torch.nn.Linear(3, 2), torch.randn(8, 3)
    descent = Optimiser(network, 45, 0.1, 0, second_order=second_order)
    for _ in range(45):
        descent.step_over([100 * network(inputs).square().mean()])
    return network.weight


@pytest.mark.parametrize("second_order", [False, True])
def test_training_is_the_same_without_foreach_kernels_or_factorisations(second_order, monkeypatch):
    expected, moved, cpu = trained(second_order), [], torch.Tensor.cpu
    for name in "_has_foreach_support", "_device_has_foreach_support":
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    monkeypatch.setattr(torch.nn.Parameter, "is_mps", True)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda values: moved.append(values) or cpu(values))
    assert torch.allclose(trained(second_order), expected)
    assert len(moved) == 4 * second_order  # two eigenbases, found once and refreshed once
