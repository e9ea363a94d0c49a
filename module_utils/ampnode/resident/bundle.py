"""What the controller sends to a node: the sources, and the inventory's variables."""

import importlib.util
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..checks.judge import refuse_unknown_ids
from ..cli.config import SCHEMA, read_gate_variables
from ..errors import InputError
from ..gate.options import Options, default_python
from ..node.nvml import find_pynvml
from ..records import to_json
from ..storage.wishes import StorageWishes, read_storage_wishes
from ..tuning.wishes import Wishes, read_wishes

HERE = Path(__file__).parent
SUFFIXES = (".py", ".html", ".css", ".js")


def gather_sources() -> dict[str, str]:
    """By their path in a release."""
    client = importlib.util.find_spec("prometheus_client")
    if client is None or client.origin is None:
        raise InputError(f"Prometheus's client is missing: run {sys.executable} -m pip install prometheus-client")
    sources = {"__main__.py": (HERE / "entry.py").read_text(encoding="utf-8"), "pynvml.py": find_pynvml()}
    for name, folder in (("ampnode", HERE.parent), ("prometheus_client", Path(client.origin).parent)):
        for path in sorted(folder.rglob("[!.]*")):
            if path.suffix in SUFFIXES:
                sources[f"{name}/{path.relative_to(folder)}"] = path.read_text(encoding="utf-8")
    return sources


def render_config(gate: Mapping[str, Any], wishes: Mapping[str, Any], storage: Mapping[str, Any], prefix: str) -> str:
    """Only what differs from the defaults, so that the text is the same whichever roles a play holds."""
    given = read_gate_variables(gate)
    options = Options(**given)
    refuse_unknown_ids(options)
    python = default_python(options.framework, options.launcher)
    defaults = {**to_json(Options()), "python": prefix + python if python.startswith("/") else python}
    variables = {f"gate_{name}": value for name, value in given.items() if value != defaults[name]}
    read_storage_wishes(storage)
    for values, read, default in ((wishes, read_wishes, Wishes()), (storage, read_storage_wishes, StorageWishes())):
        variables.update({f"ampnode_{name}": value for name, value in values.items() if read({name: value}) != default})
    variables.pop("ampnode_raid_wipe", None)  # consent to wipe is for one run of the role
    return json.dumps({"schema": SCHEMA, **variables}, indent=1, sort_keys=True) + "\n"
