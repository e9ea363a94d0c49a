"""Train the same model on the same batches in each precision, and record how it went."""

import math
from typing import Dict, List, Optional, Tuple

import torch
from torch import Tensor
from torch.nn import functional

from ..measurements import Training
from ..sizes import LEARNING_SHAPE
from .device import Cpu, precision_of
from .model import Batch, make_batches, new_model
from .trainer import Trainer, Watch, host_gradients

STEPS = 40
# Enough for a scale that starts far too high to come down, or for a collapse to show.
REPLAYS = 24


def measure_learning(device: Cpu, precisions: List[str], seed: int) -> List[Training]:
    batches = make_batches(LEARNING_SHAPE, STEPS, seed)
    on_host = new_model(LEARNING_SHAPE, seed, "cpu").double()
    on_host(*batches[0]).backward()
    return [_train(device, precision, batches, host_gradients(on_host), seed) for precision in precisions]


def _train(device: Cpu, precision: str, batches: List[Batch], true_gradients: Dict[str, Tensor], seed: int) -> Training:
    trainer = Trainer(new_model(LEARNING_SHAPE, seed, "cpu").to(device.type), device, precision)
    watch = Watch(trainer)
    losses: List[Optional[float]] = []
    scales: List[Optional[float]] = []
    skipped = 0
    late_skip_scales: List[Optional[float]] = []
    non_finite = error = error_in = norm_ratio = None
    while len(losses) < len(batches) and skipped <= REPLAYS and not non_finite:
        scale = trainer.loss_scale()
        attempt = watch.attempt(batches[len(losses)])
        if attempt.non_finite:
            non_finite = f"{attempt.non_finite} at step {len(losses) + 1}"
        if trainer.scaler is not None:
            scales.append(trainer.loss_scale())
        if not attempt.taken:
            skipped += 1
            if losses:
                late_skip_scales.append(scale)
            continue
        if not losses:
            error, error_in, norm_ratio = _compare(attempt.gradients, true_gradients)
        losses.append(round(attempt.loss, 5))

    weights = list(watch.weights().values())
    values = torch.cat([weight.flatten().float() for weight in weights])
    short = (values == values.half().float()) | (values == values.bfloat16().float())
    # Where layers of one kind differ, the one that is out of line is kept.
    outputs = sorted(watch.outputs.items(), key=lambda item: precision_of(item[1].dtype) != precision)
    return Training(
        precision=precision,
        steps_wanted=len(batches),
        losses=losses,
        loss_scales=scales,
        skipped=skipped,
        late_skip_scales=late_skip_scales,
        output_precisions={kind: precision_of(output.dtype) for (kind, _layer), output in outputs},
        keeps_fp32_inputs=_keeps_fp32_inputs(device, precision),
        weight_precisions=sorted({precision_of(weight.dtype) for weight in weights}),
        weights_16_bit_share=float(short.float().mean()),
        attention_kernel=_attention_kernel(next(out for (kind, _), out in outputs if kind == "attention")),
        gradient_error=error,
        gradient_error_in=error_in,
        gradient_norm_ratio=norm_ratio,
        non_finite=non_finite,
    )


def _compare(gradients: Dict[str, Tensor], truth: Dict[str, Tensor]) -> Tuple[float, str, float]:
    """The worst tensor's relative error, its name, and the ratio of the whole gradients' norms."""
    errors = {name: float((gradients[name] - right).norm() / right.norm()) for name, right in truth.items()}
    worst = max(errors, key=lambda name: math.inf if math.isnan(errors[name]) else errors[name])
    norm, true_norm = (math.hypot(*(float(g.norm()) for g in side.values())) for side in (gradients, truth))
    return errors[worst], worst, norm / true_norm


def _keeps_fp32_inputs(device: Cpu, precision: str) -> bool:
    """(1 + 2**-13) - 1 is 0 once the inputs are cut to 16 bits or TF32, whatever the dtype says."""
    nudge = 2.0**-13
    inputs = torch.tensor([1 + nudge, -1.0]).repeat(32, 16).to(device.type)
    with device.autocast(precision):
        product = functional.linear(inputs, torch.ones(32, 32).to(device.type))
    return float(product.cpu().float().median()) > 8 * nudge


def _attention_kernel(output: Tensor) -> Optional[str]:
    """A fused kernel leaves one autograd node with its name, at most behind a view or two."""
    node = output.grad_fn
    for _ in range(3):
        if node is None:
            break
        if "Attention" in node.name():
            return str(node.name()).split("Backward")[0]
        node = node.next_functions[0][0]
    return None
