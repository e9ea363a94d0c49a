"""The wheel of uv, as a project's folder in a package index."""

import subprocess
import sys

from .cache import built


def uv_page():
    download = [sys.executable, "-m", "pip", "download", "--quiet", "uv<1", "--dest"]
    return built("uv", lambda folder: subprocess.run([*download, folder], check=True))
