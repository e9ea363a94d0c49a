"""The same files as a fresh checkout, a collection and a wheel."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from rig import CHECKOUT
from rig.commands import BIN, Play, group, local
from rig.machines import with_gpus
from rig.pytorch import script, torch_python


def run(*command, cwd, **environment):
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **environment}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """What a clone would hold if the working tree were committed."""
    copy = tmp_path / "a checkout"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if name and os.path.lexists(CHECKOUT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    return copy


def gate_from_collection(folder, collections):
    hosts = group(a=local(gate_python=torch_python(), gate_rehearse=True, gate_level="quick"))
    play = Play(folder, hosts, "ampnode.gpu.gate", seeing=with_gpus(folder), ANSIBLE_COLLECTIONS_PATH=str(collections))
    assert (play.status, play.host("a").only("amp.exact")["status"]) == (0, "pass")


def test_the_gate_runs_from_an_installed_collection(checkout, tmp_path):
    home = {"ANSIBLE_HOME": str(tmp_path / "home"), "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}
    run(BIN / "ansible-galaxy", "collection", "build", "--output-path", tmp_path, cwd=checkout, **home)
    (built,) = tmp_path.glob("ampnode-gpu-*.tar.gz")
    run(BIN / "ansible-galaxy", "collection", "install", built, cwd=tmp_path, **home)
    shutil.rmtree(checkout)
    gate_from_collection(tmp_path, tmp_path / "home/collections")

    modules = [f"ampnode.gpu.{file.stem}" for file in CHECKOUT.glob("library/*.py")]
    pages = json.loads(run(BIN / "ansible-doc", "--json", *modules, cwd=tmp_path, **home))
    assert sorted(pages) == sorted(modules)
    assert all(page["doc"]["options"] and page["examples"] and page["return"] for page in pages.values())


def test_the_wheel_holds_the_command_and_the_collection(checkout, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=checkout)  # by way of the sdist
    (wheel,) = tmp_path.glob("ampnode-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    shutil.rmtree(checkout)
    assert json.loads(run(sys.executable, "-m", "ampnode.cli", "inspect", "--json", cwd=tmp_path / "site"))["node"]
    gate_from_collection(tmp_path, tmp_path / "site")


def test_make_try_from_a_fresh_checkout(checkout, tmp_path):
    command = [*with_gpus(tmp_path), "make", "--no-print-directory", "try", f"PYTHON={sys.executable}"]
    outside = tmp_path / "outside"
    outside.mkdir()
    # Tools would write to these by default. pip's own configuration stays where it is.
    elsewhere = {name: str(outside) for name in ("TMPDIR", "XDG_CACHE_HOME", "ANSIBLE_HOME")}

    first = run(*command, cwd=checkout, **elsewhere)
    ending = first.split("PLAY RECAP")[1]
    assert "localhost: REHEARSAL" in ending
    assert ending.endswith(f"Report: {checkout}/reports/index.html\n")
    assert json.loads((checkout / "reports/localhost.json").read_text())["verdict"] == "rehearsal"
    assert (checkout / ".try/etc/nccl.conf").exists()

    assert "changed=0 " in run(*command, cwd=checkout, **elsewhere)
    assert list(outside.iterdir()) == []
    shutil.rmtree(checkout)  # gigabytes, which pytest would keep


def test_make_says_how_to_get_venv(checkout, tmp_path):
    (tmp_path / "ensurepip.py").write_text("raise ImportError")
    python = script(tmp_path, f'PYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"')
    done = subprocess.run(["make", "try", f"PYTHON={python}"], cwd=checkout, capture_output=True, text=True)
    assert done.returncode != 0
    assert "apt-get install python3-venv" in done.stdout
