"""Other releases of ansible-core, each on a Python from conda-forge that it supports."""

import subprocess

from . import CACHE, CHECKOUT
from .cache import built, fingerprint

OLDEST, NEWEST = "2.17", "newest"
PYTHONS = {OLDEST: "3.10", NEWEST: "3.14"}  # Ubuntu 22.04's, and one that holds no release back
PYTHON_OF_THE_REST = "3.13"
NEEDS = "micromamba, which fetches other Pythons and actionlint from conda-forge"


def from_conda_forge(folder, *packages):
    where = (
        "--root-prefix",
        CACHE.resolve() / "conda",
        "--prefix",
        folder,
        "--override-channels",
        "--channel",
        "conda-forge",
    )
    subprocess.run(["micromamba", "create", "--quiet", "--yes", *where, *packages], check=True)


def requirement(release):
    return "ansible-core" if release == NEWEST else f"ansible-core=={release}.*"


def controller(release):
    """The folder of its programs. It has what a user of ansible-galaxy would install, and nothing of ampnode."""
    python, libraries = PYTHONS.get(release, PYTHON_OF_THE_REST), CHECKOUT / "requirements.txt"

    def build(folder):
        from_conda_forge(folder, f"python={python}", "pip")
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", "--root-user-action=ignore"]
        subprocess.run([*pip, requirement(release), "--requirement", libraries], check=True)

    return built(f"ansible-{release}-{fingerprint(python, libraries.read_text())}", build) / "bin"


def actionlint():
    """With shellcheck, which it calls for the scripts of a workflow."""
    return built("actionlint-1.7", lambda folder: from_conda_forge(folder, "actionlint=1.7", "shellcheck")) / "bin"
