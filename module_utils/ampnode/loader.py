"""Executed by an action plugin, this makes the engine beside it importable as `ampnode`.

Ansible gives controller plugins no way to import `module_utils` from a checkout, and inside a
collection its path hook makes `runpy` take this file for a folder.
"""

import sys
import types
from pathlib import Path

_path = [str(Path(__file__).resolve().parent)]
if getattr(sys.modules.get("ampnode"), "__path__", None) != _path:
    sys.modules["ampnode"] = types.ModuleType("ampnode")
    sys.modules["ampnode"].__path__ = _path
