"""What every network shares: its device, seeded initialisation, input scaling and optimiser."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.types import Array, Weights

Rates: TypeAlias = Sequence[tuple[list[nn.Parameter], float]]


def pick_device(name: str) -> torch.device:
    """`auto` is a GPU where there is one. Any other name is PyTorch's, and must be present."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError, ImportError) as error:
        raise SurefootError(f"The device {name!r} is not available here. Use auto or cpu.") from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the networks built inside this block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(generator(seed, "weights").integers(2**63)))
        yield


@contextmanager
def quiet_transformers(extra: str) -> Iterator[None]:
    """Hold back Transformers' progress bars, and its report of the weights that went unused."""
    logging = import_extra("transformers", extra).logging
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def tensor(values: Array, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


class Network(nn.Module):
    """A module whose weights go in and out as NumPy arrays."""

    settings: Any  # what is saved beside them, where it is saved on its own

    @property
    def device(self) -> torch.device:
        return next((each.device for each in self.parameters()), torch.device("cpu"))

    def weights(self) -> Weights:
        return {name: values.cpu().numpy().copy() for name, values in self.state_dict().items()}

    def load(self, weights: Weights) -> None:
        self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})


class Standardise(nn.Module):
    """Zero mean and unit variance. A column that never varied is ignored."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))

    def fit(self, values: Tensor) -> None:
        self.deviation, self.mean = torch.std_mean(values, dim=0, correction=0)

    def forward(self, values: Tensor) -> Tensor:
        return torch.where(self.deviation > 0, (values - self.mean) / self.deviation, 0)

    def undo(self, values: Tensor) -> Tensor:
        return values * self.deviation + self.mean


class SineLayer(nn.Linear):
    """A first layer of sines, with which a small network learns sharp edges, such as a contact's."""

    def __init__(self, inputs: int, outputs: int, frequency: float) -> None:
        super().__init__(inputs, outputs)
        self._gain = frequency * math.sqrt(3)  # unit inputs then give phases of `frequency` radians

    def forward(self, values: Tensor) -> Tensor:
        return torch.sin(self._gain * super().forward(values))


class _FactorOnCpu(TorchFunctionMode):
    """MPS lacks the factorisations that SOAP needs once in many steps."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in (torch.linalg.eigh, torch.linalg.qr):
            return [factor.to(args[0].device) for factor in func(args[0].cpu(), *args[1:], **(kwargs or {}))]
        return func(*args, **(kwargs or {}))


class Optimiser:
    """AdamW with a short warm-up, cosine decay over `steps`, and the gradient's norm clipped at 1.

    `rates` divides the parameters into groups, each with a learning rate of its own. `second_order` runs Adam
    in each layer's eigenbasis (SOAP; Vyas et al., 2024): a dearer step, which fits exact targets far sooner.
    """

    def __init__(
        self,
        network: nn.Module,
        steps: int,
        learning_rate: float,
        weight_decay: float,
        rates: Rates = (),
        second_order: bool = False,
    ) -> None:
        self._parameters = list(network.parameters())
        groups = [{"params": part, "lr": rate} for part, rate in rates or [(self._parameters, learning_rate)]]
        self._optimiser: torch.optim.Optimizer
        self._stepping = _FactorOnCpu() if second_order and self._parameters[0].is_mps else nullcontext()
        if second_order:
            from pytorch_optimizer import SOAP

            self._optimiser = SOAP(
                groups,
                betas=(0.9, 0.99),
                weight_decay=weight_decay,
                precondition_frequency=40,
                max_precondition_dim=512,
            )
        else:
            self._optimiser = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser,
            lambda step: min(1, (step + 1) / (0.02 * steps + 1)) * (1 + math.cos(math.pi * step / steps)) / 2,
        )

    def state(self) -> list[Any]:
        return [self._optimiser.state_dict(), self._schedule.state_dict()]

    def restore(self, state: list[Any]) -> None:
        self._optimiser.load_state_dict(state[0])
        self._schedule.load_state_dict(state[1])

    def step_over(self, losses: Iterable[Tensor]) -> Tensor:
        """One update on the sum of losses, which it returns. Each graph is freed before the next is made."""
        self._optimiser.zero_grad()
        parts = []
        for loss in losses:
            parts.append(loss.detach())
            loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        with self._stepping:
            self._optimiser.step()
        self._schedule.step()
        return sum(parts[1:], parts[0])
