"""Looks at tensors on their device, and gives the answer when it has reached the host."""

import math
import time
from typing import Any, Dict, List, Optional

import torch

from . import device

# PyTorch has no norm of the others, such as quantised weights.
KINDS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)


class Scan:
    def __init__(self, tensors: Dict[str, Any], *, with_norm: bool = False) -> None:
        began = time.perf_counter()
        with torch.no_grad():
            numbers = {name: _numbers(tensor) for name, tensor in tensors.items()}
            numbers = {name: each for name, each in numbers.items() if each is not None}
            self._starts = {where: device.mark(where) for where in {each.device for each in numbers.values()}}
            # Only the largest magnitude proves NaN or Inf: a sum of squares overflows on finite numbers too.
            scalars = [torch.linalg.vector_norm(each, math.inf) for each in numbers.values()]
            if with_norm:
                scalars += [torch.linalg.vector_norm(each, dtype=_wide(each.dtype)) for each in numbers.values()]
            self.transfer = device.Transfer(scalars)
        self.names = list(numbers)
        self._host_seconds = time.perf_counter() - began

    def nonfinite(self) -> List[str]:
        return [name for name, peak in zip(self.names, self.transfer.values()) if not math.isfinite(peak)]

    def norm(self) -> Optional[float]:
        parts = self.transfer.values()[len(self.names) :]
        return math.hypot(*parts) if parts else None

    def seconds(self) -> float:
        ends = self.transfer.marks
        on_devices = [start.elapsed_time(ends[where]) / 1000 for where, start in self._starts.items() if start]
        return float(max([self._host_seconds, *on_devices]))


def _numbers(tensor: Any) -> Any:
    """This process's own dense share of a tensor, if it has one."""
    if tensor is None or torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return None
    tensor = getattr(tensor, "_local_tensor", tensor).detach()  # the norm of a whole DTensor is a collective call
    if tensor.is_sparse:
        tensor = tensor.coalesce().values()
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or tensor.dtype not in KINDS:
        return None
    # FSDP frees the memory under tensors that keep their shape.
    return tensor if tensor.numel() and tensor.untyped_storage().size() else None


def _wide(kind: Any) -> Any:
    return torch.promote_types(kind, torch.float32)
