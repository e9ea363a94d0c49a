"""One loading gate at a time on each GPU.

The locks lie in a folder that only those who may record a verdict can enter, so no other user can hold one. The
kernel frees them when their gate dies.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from ..node.own_files import TURNS

POLL_SECONDS = 0.2


@dataclass
class Turn:
    held: list[str] = field(default_factory=list)
    denied: dict[str, str] = field(default_factory=dict)  # who has it, by GPU
    waited: float = 0


@contextlib.contextmanager
def take_turn(root: Path, gpus: Sequence[str], purpose: str, seconds: float) -> Iterator[Turn]:
    """All gates lock in one order, so no two wait for each other."""
    turn, start = Turn(), time.monotonic()
    with contextlib.ExitStack() as files:
        for gpu in sorted(gpus):
            try:
                file = os.open(root / TURNS / quote(gpu, safe=""), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            except OSError:  # no `node` role, an ordinary user, or a disk that is full: NVML still shows a busy GPU
                continue
            files.callback(os.close, file)
            with contextlib.suppress(PermissionError):  # whoever made it has done this
                os.fchmod(file, 0o666)
            while not (is_ours := _lock(file)) and time.monotonic() < start + seconds:
                time.sleep(POLL_SECONDS)
                turn.waited = time.monotonic() - start
            if is_ours:
                turn.held.append(gpu)
                with contextlib.suppress(OSError):
                    os.pwrite(file, f"pid {os.getpid()}, {purpose}".ljust(64).encode(), 0)
            else:
                turn.denied[gpu] = os.pread(file, 64, 0).decode(errors="replace").strip()
        yield turn


def _lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
