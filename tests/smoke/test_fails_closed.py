import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rig.commands import AMPNODE, ENGINE_FOLDER
from rig.machines import with_gpus, write_root
from rig.pytorch import script


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crashes", "SIGSEGV"),
        ("exits_0", "exited with status 0 before it had finished"),
        ("raises_system_exit_0", "exited with status 0 before it had finished"),
        ("is_killed_by_the_kernel", "runs out of memory"),
        ("runs_out_of_memory", "ran out of memory"),
        ("raises", "illegal memory access"),
    ],
)
def test_a_worker_that_stops_half_way_is_an_error(rehearse, fault, words):
    gate = rehearse(fault)

    finding = gate.only("amp.job")
    assert (gate.status, gate.verdict, gate.failed) == (1, "error", {"amp.job"})
    assert finding["observed"].startswith("while training")
    assert words in finding["observed"] + finding["cause"]
    assert (gate.only("amp.exact")["status"], gate.only("amp.convergence")["status"]) == ("pass", "skip")


def fake_torch(folder, source):
    (folder / "torch.py").write_text(source)
    return script(folder, f'PYTHONPATH="{folder}" exec "{sys.executable}" "$@"')


@pytest.mark.parametrize(
    ("make_python", "check", "status", "words"),
    [
        (lambda folder: folder / "missing", "stack.python", "fail", "does not exist"),
        (lambda folder: __file__, "stack.python", "fail", "Permission denied"),
        (lambda folder: script(folder, "exit 0"), "stack.python", "error", "without running the worker"),
        (
            lambda folder: script(folder, f'exec "{sys.executable}" -I -S "$@"'),
            "stack.framework",
            "fail",
            "not installed",
        ),
        (lambda folder: fake_torch(folder, "import libtorch"), "stack.framework", "fail", "does not load"),
        (lambda folder: fake_torch(folder, "__version__ = '1.13.1'"), "stack.framework", "error", "2.0 or newer"),
    ],
)
def test_an_interpreter_that_cannot_train_gets_its_own_cause(judge, tmp_path, make_python, check, status, words):
    gate = judge(make_python(tmp_path), "--rehearse")
    assert (gate.status, gate.trouble) == (1, {(check, "node", status)})
    assert words in str(gate.only(check))


HANG = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
with open("{folder}/pids", "a") as pids:
    print(os.getpid(), file=pids)
time.sleep(600)
"""


def hanging(folder):
    """A worker deaf to SIGTERM, with a child that leaves its session and its parent."""
    return fake_torch(folder, HANG.format(folder=folder))


def pids(folder):
    return [int(pid) for pid in (folder / "pids").read_text().split()] if (folder / "pids").exists() else []


def stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["Z"]


def survivors(folder):
    return [pid for pid in pids(folder) if stat(pid)[0] != "Z"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_a_hung_worker_is_killed_inside_the_timeout(judge, tmp_path):
    gate = judge(hanging(tmp_path), "--rehearse", "--timeout", 10)

    assert gate.trouble == {("amp.job", "cpu", "error")}
    assert "while loading the framework: still running at the time-out of 10 s" in gate.only("amp.job")["observed"]
    assert gate.result["seconds"] <= 10
    assert (len(pids(tmp_path)), survivors(tmp_path)) == (2, [])


def test_a_worker_that_floods_its_output_still_times_out(judge, tmp_path):
    gate = judge(script(tmp_path, "exec tr '\\0' x </dev/zero"), "--rehearse", "--timeout", 5)
    assert gate.trouble == {("amp.job", "cpu", "error")}
    assert len(gate.only("amp.job")["observed"]) < 1000


@pytest.mark.parametrize("victim", ["gate", "group", "guard"])
def test_nothing_is_left_when_a_supervisor_is_killed(tmp_path, victim):
    python = hanging(tmp_path)
    command = [*with_gpus(tmp_path), *AMPNODE, "gate", "--rehearse", "--root", write_root(tmp_path), "--python", python]
    with subprocess.Popen(command, cwd=ENGINE_FOLDER, start_new_session=True, stdout=subprocess.DEVNULL) as gate:
        assert eventually(lambda: len(survivors(tmp_path)) == 2)
        guard = int(stat(pids(tmp_path)[0])[3])  # the leader of the worker's session
        os.kill({"gate": gate.pid, "group": -gate.pid, "guard": guard}[victim], signal.SIGKILL)
    assert gate.returncode != 0
    assert eventually(lambda: not survivors(tmp_path))
