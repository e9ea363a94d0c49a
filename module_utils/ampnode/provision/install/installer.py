"""Gets wheels into an environment.

Only pip speaks to the index, so its configuration on the node holds. uv, which reads none of that, only unpacks.
"""

import ast
import hashlib
import os
import platform
import re
import shutil
import subprocess
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Optional

from ...base.errors import InstallError
from ...base.files import lock_file
from ...base.masking import without_secrets
from ...catalog.versions import number

UV = "uv>=0.5,<1"
# pip's cache would keep gigabytes in root's home, where no room was checked and no removal looks.
PIP_OPTIONS = ("--quiet", "--no-input", "--disable-pip-version-check", "--no-cache-dir")
# Where an index serves a wheel's metadata apart (PEP 658), as PyTorch's does, pip 22.3 to 23.1 discards the wheel if
# that spells its name otherwise than the requirement, as with typing_extensions and Jinja2. Debian 12 has pip 23.0.1.
# The index need not offer a newer pip, so these releases are run with that feature off: they then read the wheel.
MISREADS_METADATA = ((22, 3), (23, 2))
PIP_WITHOUT_METADATA = """
import runpy, pip._internal.models.link as link
link.Link.metadata_link = lambda self: None
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""


@dataclass(frozen=True)
class Source:
    index_url: str = ""  # empty for the one that pip is configured with
    proxy: str = ""
    no_proxy: str = ""
    ca_file: str = ""
    cache: str = ""

    @property
    def environment(self) -> dict[str, str]:
        """Any user can read a command line, so passwords go here."""
        settings = {
            "PIP_INDEX_URL": self.index_url,
            "PIP_CERT": self.ca_file,
            "PIP_PROXY": "" if self.no_proxy else self.proxy,  # goes before pip.conf, but knows no exceptions
            "http_proxy": self.proxy,
            "https_proxy": self.proxy,
            "no_proxy": self.no_proxy,
            # To build from source, pip starts another pip with these URLs on its command line.
            "PIP_ONLY_BINARY": ":all:" * any(without_secrets(url) != url for url in (self.index_url, self.proxy)),
        }
        return {name: value for name, value in settings.items() if value}


def cache_folder(folder: Path, requirements: Sequence[str], python: str) -> str:
    """Nodes share a folder only where the same wheels suit them."""
    kind = repr((list(requirements), python, platform.machine(), platform.libc_ver()))
    return f"{folder.parent.name}-{folder.name}-{hashlib.sha256(kind.encode()).hexdigest()[:8]}"


class Installer:
    def __init__(self, folder: Path, requirements: Sequence[str], source: Source, scratch: Path, lock: int) -> None:
        """`scratch` is on the environment's disk: /tmp may lie in memory, and uv can link instead of copying."""
        self.folder, self.requirements, self.source, self.scratch = folder, requirements, source, scratch
        self.python, self.lock = folder / "bin/python", lock

    def make(self, python: str) -> None:
        self.run(python, "-m", "venv", self.folder)

    def fill(self, python: str) -> None:
        """Makes a new environment with all that it needs."""
        self.make(python)
        wheels = self._wheels()
        self.unpack(python, wheels, ["--no-index", "--find-links", str(wheels)], self.requirements)
        self.compile()

    def unpack(
        self, python: str, wheels: Path, options: Sequence[str], rest: Sequence[str], *batches: Sequence[str]
    ) -> None:
        """Into a new environment. uv does it where `wheels` has that. pip uses one core, so else each batch gets a pip.

        A batch replaces no installed package. The `rest` may.
        """
        try:
            uv = self._uv(wheels)
            if uv and self._unpack_with(uv, [*options, *rest, *chain(*batches)]).returncode:
                uv = None
                shutil.rmtree(self.site_packages)  # pip would take a half-unpacked wheel for installed
                self.make(python)
            if not uv:
                self._unpack_side_by_side(options, batches)
                if rest:
                    self.install_offline("--no-compile", *options, *rest)
        except InstallError as error:
            hint = f"\nIf the wheels in {wheels} are damaged, remove that folder" if self.source.cache else ""
            raise InstallError(f"{error}{hint}") from None

    def compile(self) -> None:
        """Users cannot write bytecode here. pip would compile it on one core. Some files are for other Pythons."""
        self.run(self.python, "-I", "-m", "compileall", "-qq", "-j0", self.site_packages, may_fail=True)

    def install_offline(self, *arguments: str) -> None:
        """With none of the node's settings, which may name other folders of wheels."""
        self._pip("install", "--isolated", *arguments, may_fail=False, PIP_CONFIG_FILE=os.devnull)

    def install(self, *arguments: str) -> None:
        """From the cache where that has all of it."""
        if self.source.cache and self._cached.is_dir():
            try:
                return self._pip("install", "--no-index", "--find-links", str(self._cached), *arguments)
            except InstallError:
                pass
        return self._pip("install", *arguments)

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    @property
    def _cached(self) -> Path:
        name = cache_folder(self.folder, self.requirements, self.site_packages.parent.name)
        return Path(self.source.cache or self.scratch, name)

    @property
    def misreads_metadata(self) -> bool:
        since, until = MISREADS_METADATA
        return any(since <= number(each.stem[4:]) < until for each in self.site_packages.glob("pip-*.dist-info"))

    def _wheels(self) -> Path:
        """The first node downloads while the others wait. The folder appears whole or not at all."""
        wheels = self._cached
        if wheels.is_dir():
            return wheels
        try:
            wheels.parent.mkdir(parents=True, exist_ok=True)
            with lock_file(f"{wheels}.lock", mode=0o666):
                if not wheels.is_dir():
                    self._download(wheels)
        except OSError as error:
            raise InstallError(f"the wheels cannot be kept in {wheels.parent}: {error.strerror}") from None
        return wheels

    def _download(self, wheels: Path) -> None:
        # Named after the node, since some file servers keep locks only within one.
        draft = Path(f"{wheels}.{platform.node()}.part")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            settings = self.install_settings()
            self._pip("wheel", "--wheel-dir", str(draft), *self.requirements, may_fail=False, **settings)
            only_uv = ("--no-deps", "--only-binary", ":all:", "--retries", "1", UV)
            self._pip("wheel", "--wheel-dir", str(draft), *only_uv, may_fail=True, **settings)
            if not wheels.is_dir():
                draft.rename(wheels)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def install_settings(self) -> dict[str, str]:
        """`pip wheel` would pass over the section [install] of pip.conf, where some sites name their mirror."""
        listed = self.run(self.python, "-I", "-m", "pip", "config", "list").stdout
        found = re.findall(r"(?m)^install\.([\w-]+)=(.*)$", listed)
        settings = {f"PIP_{name.upper().replace('-', '_')}": ast.literal_eval(value) for name, value in found}
        return {name: value for name, value in settings.items() if name not in os.environ}

    def _uv(self, wheels: Path) -> Optional[Path]:
        """Not every index has it."""
        uv = self.scratch / "uv"
        try:
            with zipfile.ZipFile(max(wheels.glob("uv-*.whl"))) as wheel:
                uv.write_bytes(wheel.read(max(name for name in wheel.namelist() if name.endswith("/scripts/uv"))))
        except (ValueError, zipfile.BadZipFile):
            return None
        uv.chmod(0o700)
        return uv

    def _unpack_with(self, uv: Path, offline: Sequence[str]) -> "subprocess.CompletedProcess[str]":
        """Its cache goes with the scratch folder, so no file stays linked to another."""
        alone = ("--quiet", "--no-config", "--offline", "--cache-dir", self.scratch / "unpacked")
        return self.run(uv, *alone, "pip", "install", "--python", self.python, *offline, may_fail=True)

    def _unpack_side_by_side(self, options: Sequence[str], batches: Sequence[Sequence[str]]) -> None:
        """Each under a root of its own, since wheels share files and pip reads what is installed."""

        def unpack(number: int, batch: Sequence[str]) -> Path:
            root = self.scratch / f"root-{number}"
            self.install_offline("--no-compile", "--root", str(root), *options, *batch)
            return Path(f"{root}{os.path.abspath(self.folder)}")

        with ThreadPoolExecutor(len(batches) or 1) as pool:
            trees = list(pool.map(unpack, count(), batches))
        for tree in trees:
            shutil.copytree(tree, self.folder, copy_function=os.replace, dirs_exist_ok=True)

    def _pip(self, command: str, *arguments: str, may_fail: bool = False, **settings: str) -> None:
        start = ("-c", PIP_WITHOUT_METADATA) if self.misreads_metadata else ("-m", "pip")
        pip = (self.python, "-I", *start, command, *PIP_OPTIONS)
        self.run(*pip, *arguments, may_fail=may_fail, **{**settings, **self.source.environment})

    def run(
        self, *command: object, may_fail: bool = False, feed: str = "", **settings: str
    ) -> "subprocess.CompletedProcess[str]":
        try:
            done = subprocess.run(
                list(map(str, command)),
                env={**os.environ, "TMPDIR": str(self.scratch), **settings},
                input=feed,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                pass_fds=[self.lock],  # one that outlives a killed run still keeps the next run out
            )
        except OSError as error:
            done = subprocess.CompletedProcess(str(command[0]), 127, "", f"{command[0]}: {error.strerror}")
        if done.returncode and not may_fail:
            said = (done.stderr or done.stdout).strip().splitlines()[-3:]
            raise InstallError(" ".join(said) or f"{command[0]} ended with status {done.returncode}")
        return done
