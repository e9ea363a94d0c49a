"""The NVIDIA libraries that this process has mapped, each asked for its own version."""

import ctypes
import re
from pathlib import Path
from typing import Dict, Optional

from .measurements import Library

LIBRARY_FILE = re.compile(r"(/.*/lib(cudart|cudnn|nccl)(?:-[0-9a-f]{8})?\.so[.\d]*)$", re.MULTILINE)


def loaded_libraries() -> Dict[str, Library]:
    maps = Path("/proc/self/maps").read_text(errors="replace")
    files = {name: path for path, name in LIBRARY_FILE.findall(maps)}
    return {
        "cuda" if name == "cudart" else name: Library(_version(name, ctypes.CDLL(path)), path)
        for name, path in files.items()
    }


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def dotted_version(number: int) -> str:
    """cuDNN before 9 and NCCL before 2.9 count majors in thousands, later ones in ten thousands."""
    major, rest = divmod(number, 10_000 if number >= 10_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def _version(name: str, library: ctypes.CDLL) -> Optional[str]:
    if name == "cudnn":
        return dotted_version(library.cudnnGetVersion())
    number = ctypes.c_int()
    ask = library.ncclGetVersion if name == "nccl" else library.cudaRuntimeGetVersion
    if ask(ctypes.byref(number)) != 0:
        return None
    return dotted_version(number.value) if name == "nccl" else cuda_version(number.value)
