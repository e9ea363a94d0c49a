"""Stand-ins for a CUDA device. PyTorch computes on the CPU whatever is sent to "cuda"."""

import os
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode


def _on_cpu(value):
    return "cpu" if isinstance(value, (str, torch.device)) and str(value) == "cuda" else value


class _Redirect(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*map(_on_cpu, args), **{key: _on_cpu(value) for key, value in (kwargs or {}).items()})


def _redirect_constructor(kind):
    construct = kind.__init__
    kind.__init__ = lambda self, device, *args, **kwargs: construct(self, _on_cpu(device), *args, **kwargs)


def _card(major, minor, architectures, uuid=None):
    uuid = uuid or os.environ["CUDA_VISIBLE_DEVICES"][4:]
    torch.version.cuda = "13.0"
    answers = {
        "init": None,
        "device_count": 1,
        "get_arch_list": architectures,
        "get_device_properties": SimpleNamespace(name="Stand-in", uuid=uuid, major=major, minor=minor),
        "mem_get_info": (2**30, 2**30),  # so little that the job keeps to sizes that a CPU can run
        "synchronize": None,
        "reset_peak_memory_stats": None,
        "memory_allocated": 0,
        "max_memory_allocated": 2**20,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    torch.backends.cudnn.is_available = torch.distributed.is_nccl_available = lambda: False
    _redirect_constructor(torch.autocast)
    _redirect_constructor(torch.amp.GradScaler)
    _Redirect().__enter__()


def h100():
    _card(9, 0, ["sm_80", "sm_90"])


def t4():
    _card(7, 5, ["sm_75"])


def always_the_first_card():
    _card(9, 0, ["sm_90"], uuid="00000001-aaaa-bbbb-cccc-dddddddddddd")


def wheel_without_code():
    _card(9, 0, ["sm_70", "sm_80", "sm_86"])

    def launch(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    torch.matmul = launch


def cpu_only_build():
    torch.version.cuda = None


def driver_too_old():
    torch.version.cuda = "13.0"

    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    torch.cuda.init = init
