"""The copy of the training watcher in each PyTorch environment."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

# A folder of its own, reached through a .pth file: an ampnode that pip installs is left whole, and goes first.
FOLDER = "ampnode-watcher"
PATH_FILE = f"{FOLDER}.pth"
SITE_PACKAGES = "lib/python*/site-packages"


def digest(files: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()


def read_watcher(site: Path) -> dict[str, str]:
    """By their path in site-packages, those of its files that every user can read."""
    files = {}
    for path in (site / PATH_FILE, *(site / FOLDER).rglob("*.py")):
        with contextlib.suppress(OSError):
            if path.stat().st_mode & 0o004:
                files[str(path.relative_to(site))] = path.read_text(encoding="utf-8", errors="replace")
    return files


def read_watchers(home: Path) -> dict[str, str]:
    """A digest for each environment's folder."""
    return {site.parents[2].name: digest(read_watcher(site)) for site in home.glob(f"pytorch/*/{SITE_PACKAGES}")}
