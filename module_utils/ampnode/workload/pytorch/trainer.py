"""One training step as users write it, with a watch on what the optimizer is really given."""

from dataclasses import dataclass
from typing import Any, Dict, Iterable, Optional, Tuple

import torch
from torch import Tensor, nn

from .device import Cpu
from .model import Batch, operation_of

LEARNING_RATE = 1e-2


def host_copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True)


def host_gradients(model: nn.Module) -> Dict[str, Tensor]:
    return {
        name: host_copy(torch.zeros_like(weight) if weight.grad is None else weight.grad)
        for name, weight in model.named_parameters()
    }


def first_non_finite(tensors: Iterable[Tuple[str, Tensor]]) -> Optional[str]:
    return next((name for name, tensor in tensors if not bool(tensor.isfinite().all())), None)


class CountingAdam(torch.optim.Adam):
    """Tells a taken step from a skipped one without asking the scaler that is on trial."""

    steps_taken = 0

    def step(self, closure: Any = None) -> Any:
        self.steps_taken += 1
        return super().step(closure)


class Trainer:
    def __init__(
        self, model: nn.Module, device: Cpu, precision: str, rate: float = LEARNING_RATE, **scaling: Any
    ) -> None:
        self.model = model
        self.device = device
        self.precision = precision
        self.optimizer = CountingAdam(model.parameters(), lr=rate)
        self.scaler = device.scaler(**scaling) if precision == "fp16" else None

    def backward(self, batch: Batch, loss_factor: float = 1.0) -> Tensor:
        self.optimizer.zero_grad()
        with self.device.autocast(self.precision):
            loss: Tensor = self.model(*(part.to(self.device.type) for part in batch))
        weighted = loss * loss_factor
        (weighted if self.scaler is None else self.scaler.scale(weighted)).backward()
        return loss.detach()

    def step(self, batch: Batch, loss_factor: float = 1.0) -> Tensor:
        loss = self.backward(batch, loss_factor)
        if self.scaler is None:
            self.optimizer.step()
        else:
            self.scaler.step(self.optimizer)
            self.scaler.update()
        return loss

    def loss_scale(self) -> float:
        return 1.0 if self.scaler is None else float(self.scaler.get_scale())


@dataclass(frozen=True)
class Attempt:
    loss: float
    taken: bool
    gradients: Dict[str, Tensor]
    non_finite: Optional[str]


class Watch:
    """Steps a trainer and examines each step on the host, where the card cannot hide a NaN."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self.outputs: Dict[Tuple[str, str], Tensor] = {}  # by operation and layer, in running order
        for layer, module in trainer.model.named_modules():
            operation = operation_of(module)
            if operation:
                module.register_forward_hook(
                    lambda _module, _inputs, output, key=(operation, layer): self.outputs.update({key: output})
                )

    def weights(self) -> Dict[str, Tensor]:
        return {name: host_copy(weight) for name, weight in self.trainer.model.named_parameters()}

    def attempt(self, batch: Batch, loss_factor: float = 1.0) -> Attempt:
        steps_before = self.trainer.optimizer.steps_taken
        loss = host_copy(self.trainer.step(batch, loss_factor))
        taken = self.trainer.optimizer.steps_taken > steps_before
        gradients = host_gradients(self.trainer.model)
        # In the order of computing, so that the first one found is the origin. The loss scale
        # touches only the backward pass: it excuses no NaN in an output.
        suspects = [
            *((f"the output of {kind} ({layer})", host_copy(out)) for (kind, layer), out in self.outputs.items()),
            ("the loss", loss),
            *((f"the gradient of {name}", gradients[name]) for name in reversed(gradients) if taken),
            *((f"the weights {name}", weight) for name, weight in self.weights().items()),
        ]
        return Attempt(float(loss), taken, gradients, first_non_finite(suspects))
