"""Debian's Prometheus, promtool and node_exporter, unpacked and never installed."""

import shutil
import subprocess

from . import CHECKOUT
from .cache import built
from .commands import need

RULES = CHECKOUT / "roles/monitor/files/ampnode.rules.yml"
WANTED = "^(prometheus|prometheus-node-exporter|promtool)$"


def programs():
    need(shutil.which("apt-get"), "apt, to fetch Debian's Prometheus")

    def build(folder):
        # Package lists of its own, so that it needs no root.
        (folder / "lists/partial").mkdir(parents=True)
        own = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}/lists"]
        subprocess.run(["apt-get", *own, "-qq", "update"], check=True)
        # From Debian 13 on, promtool is a package of its own.
        names = subprocess.check_output(["apt-cache", *own, "search", "--names-only", WANTED], text=True)
        packages = [line.split()[0] for line in names.splitlines()]
        subprocess.run(["apt-get", *own, "-qq", "download", *packages], cwd=folder, check=True)
        for deb in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", deb, folder], check=True)
            deb.unlink()
        shutil.rmtree(folder / "lists")

    return built("prometheus", build) / "usr/bin"


def promtool(*arguments, text=None):
    """What it holds against them, or nothing."""
    command = [programs() / "promtool", *arguments]
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return f"exit status {done.returncode}: {done.stdout}" if done.returncode else ""
