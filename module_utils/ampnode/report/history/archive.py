"""history/HOST/TIME-HASH.json.gz: each result byte for byte, and once however often it is handed in."""

import contextlib
import gzip
import hashlib
import os
import re
import stat
import time
import zlib
from collections.abc import Collection
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple, Optional
from urllib.parse import quote, unquote

from ...base.errors import InputError
from ...base.files import sync_folder, write_atomically
from ..lenient import Table, tables
from ..manifest import MANIFEST
from ..ownership import is_managed
from ..reading import MOST_BYTES, UnusableError, moment, parse

HISTORY = "history"
UPGRADE_FOLDERS = ("baseline", "upgraded", "rolled-back")
NAME = re.compile(r"([0-9]{8}T[0-9]{6})Z-([0-9a-f]{16})\.json\.gz")
STAMP = "%Y%m%dT%H%M%S"
NO_STAMP = re.compile(r"[^0-9T]")
DAY = 86400
# What a result says that only stands in the place of a verdict.
PLACEHOLDERS = ("the gate has not judged it", "it has not been tested with the other nodes", "no job ran")


class Entry(NamedTuple):
    finished: float
    host: str
    path: str  # a year of Path objects would weigh more than their figures


def history_of(folder: Path) -> Path:
    """The folders of an upgrade's gates share the history of the report folder around them."""
    is_of_an_upgrade = folder.name in UPGRADE_FOLDERS and (folder.parent / MANIFEST).is_file()
    return (folder.parent if is_of_an_upgrade else folder) / HISTORY


def host_folder(folder: Path, host: str) -> Path:
    return history_of(folder) / re.sub(r"^\.", "%2E", quote(host, safe=":@+", errors="backslashreplace"))


def keep(folder: Path, host: str, data: bytes) -> None:
    """Also a result that is damaged, which a person may still read."""
    home, ending = host_folder(folder, host), _ending(data)
    if _holds(home, ending) or not data.strip(b"\0"):
        return
    stored: Table = {}
    with contextlib.suppress(UnusableError):
        stored = parse(data)
    findings = tables(stored.get("findings"))
    if not stored.get("node") and len(findings) == 1 and findings[0].get("observed") in PLACEHOLDERS:
        return
    # A node whose clock runs ahead must not stay the latest for ever.
    finished = max(0.0, min(moment(str(stored.get("finished"))) or time.time(), time.time()))
    stamp = datetime.fromtimestamp(finished, timezone.utc).strftime(STAMP)
    write_packed(home / f"{stamp}Z{ending}", data)


def is_kept(folder: Path, host: str, data: bytes, finished: str = "") -> bool:
    """Most results are named by the time when they `finished`, which spares listing the host's history."""
    home, ending = host_folder(folder, host), _ending(data)
    return os.access(f"{home}/{NO_STAMP.sub('', finished[:19])}Z{ending}", os.F_OK) or _holds(home, ending)


def keep_file(path: Path) -> None:
    """A HOST.json that ampnode is about to replace. An earlier release wrote it, or it is kept already."""
    if is_managed(path):
        keep(path.parent, unquote(path.stem), path.read_bytes())


def set_aside(path: Path) -> None:
    """Takes a HOST.json out of the reports. Where the history cannot take it, as on a full disk, it is renamed."""
    if is_managed(path):
        try:
            keep_file(path)
        except (OSError, InputError):
            path.rename(path.with_name(f"{path.name}.{_hash(path.read_bytes())}.kept"))
        path.unlink(missing_ok=True)


def write_packed(path: Path, data: bytes) -> None:
    _make_folder(path.parents[1])
    _make_folder(path.parent)
    write_atomically(path, gzip.compress(data, 6, mtime=0))


def _make_folder(folder: Path) -> None:
    """Like the one around it, so that a run under sudo or a colleague's does not lock the others out."""
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        if folder.is_dir():
            return
        raise InputError(f"ampnode keeps earlier results in {folder}, which is not a folder. Move it away") from None
    around = folder.parent.stat()
    with contextlib.suppress(OSError):  # only root can give a folder away
        os.chown(folder, around.st_uid if os.geteuid() == 0 else -1, around.st_gid)
    with contextlib.suppress(OSError):  # not every file system has modes
        folder.chmod(stat.S_IMODE(around.st_mode))
    sync_folder(folder.parent)


def read_packed(path: Path) -> bytes:
    try:
        if not path.is_file():  # a pipe would block
            raise UnusableError("is not a plain file")
        with gzip.open(path) as file:
            data = file.read(MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnusableError("is cut short, or is not gzip") from None
    except OSError as error:
        raise UnusableError(f"cannot be read: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise UnusableError(f"holds more than {MOST_BYTES >> 20} MiB")
    return data


def read_kept(path: Path) -> Table:
    return parse(read_packed(path))


def entries(folder: Path, hosts: Collection[str] = ()) -> list[Entry]:
    """The oldest first."""
    found = []
    for host in set(hosts) or set(map(unquote, _names(history_of(folder)))):
        home = host_folder(folder, host)
        for name in _names(home):
            if (match := NAME.fullmatch(name)) and (finished := _finished(match[1])) is not None:
                found.append(Entry(finished, host, os.path.join(home, name)))
    return sorted(found)


def read_retention(text: object) -> Optional[float]:
    """In seconds, or None for ever. No unit below a day, since whoever types 6m means months."""
    if (typed := str(text).strip().lower()) == "forever":
        return None
    if match := re.fullmatch(r"([1-9][0-9]{0,5}) ?([dw])", typed):
        return int(match[1]) * DAY * (7 if match[2] == "w" else 1)
    raise InputError(f"{str(text)!r} is not a number of days or weeks, such as 400d or 8w, nor forever")


def prune(folder: Path, retention: float, hosts: Collection[str] = ()) -> int:
    """Deletes the results that are older, and have also been kept for that long: a node's clock may be years behind.

    A file is ampnode's only if its content has the hash that its name gives. Returns how many went.
    """
    limit, deleted = time.time() - retention, 0
    for path in (Path(entry.path) for entry in entries(folder, hosts) if entry.finished < limit):
        with contextlib.suppress(UnusableError, FileNotFoundError):
            is_old = not path.is_symlink() and path.stat().st_mtime < limit
            if is_old and path.name.endswith(_ending(read_packed(path))):
                path.unlink()
                deleted += 1
    return deleted


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _ending(data: bytes) -> str:
    return f"-{_hash(data)}.json.gz"


def _holds(home: Path, ending: str) -> bool:
    return any(name.endswith(ending) for name in _names(home))


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _finished(stamp: str) -> Optional[float]:
    """Before Python 3.11 the standard library reads this form only with strptime, which is slow."""
    return moment(f"{stamp[:4]}-{stamp[4:6]}-{stamp[6:11]}:{stamp[11:13]}:{stamp[13:]}")
