"""Runs the cases of watched.py."""

import json
import re
import subprocess

from . import RIG
from .commands import ENGINE_FOLDER, ENVIRONMENT


def cases(kind):
    return re.findall(rf"^def ({kind}_\w+)", (RIG / "watched.py").read_text(), re.MULTILINE)


def failures(python, device, names):
    environment = {**ENVIRONMENT, "PYTHONPATH": str(ENGINE_FOLDER), "OMP_NUM_THREADS": "1"}
    done = subprocess.run([python, RIG / "watched.py", device, *names], env=environment, stdout=subprocess.PIPE)
    outcomes = json.loads(done.stdout)
    assert (done.returncode, list(outcomes)) == (0, names)
    return {name: trace for name, trace in outcomes.items() if trace}
