"""Things that take minutes to build, kept between runs."""

import fcntl
import hashlib
import shutil

from . import CACHE


def fingerprint(*recipe):
    """Part of a name, so that a changed recipe is built anew."""
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]


def is_built(name):
    return (CACHE / f"{name}.built").exists()


def built(name, build):
    """The folder `name`, which `build` fills once, also when tests run side by side."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_built(name):
            shutil.rmtree(folder, ignore_errors=True)
            build(folder.resolve())  # scripts record their path, and a link to the cache may go
            (CACHE / f"{name}.built").touch()
    return folder
