"""Files that every user of a node must be able to read, whatever the umask of the one who writes them."""

import os
import uuid
from pathlib import Path


def make_folder(path: Path) -> None:
    """One that exists keeps its mode."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        path.chmod(0o755)


def write_public(path: Path, text: str, mode: int = 0o644) -> None:
    """Atomically, also through a loss of power."""
    make_folder(path.parent)
    draft = _draft(path)
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_link(path: Path, target: str) -> None:
    make_folder(path.parent)
    draft = _draft(path)
    draft.symlink_to(target)
    try:
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _draft(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.part")
