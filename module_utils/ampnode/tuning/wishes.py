"""What the user wants of a node: the `ampnode_*` variables, read as people type them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Optional

from ..errors import InputError

TRANSPARENT_MODES = ("auto", "always", "madvise", "never")
SYSCTL_KEY = re.compile(r"[a-z]\w*(\.[\w:-]+(/[\w:-]+)*)+", re.ASCII)
NCCL_KEY = re.compile(r"[A-Z][A-Z0-9_]*")
KIB = {"K": 1, "M": 2**10, "G": 2**20, "T": 2**30}


@dataclass(frozen=True)
class Wishes:
    open_files: int = 65535
    sysctl: dict[str, Optional[str]] = field(default_factory=dict)  # None leaves a key alone
    transparent_hugepages: str = "auto"
    hugepages_pool: int = 0  # KiB
    hugepages_page_size: int = 2048  # KiB
    nccl_interface: str = ""
    nccl_settings: dict[str, Optional[str]] = field(default_factory=dict)


def read_wishes(given: Mapping[str, Any]) -> Wishes:
    """Keys are the variables' names without `ampnode_`. An empty value keeps the default."""
    strangers = sorted(set(given) - {wish.name for wish in fields(Wishes)})
    if strangers:
        raise InputError(f"no such wish: {', '.join(strangers)}")
    read = {}
    for name, value in given.items():
        try:
            if value not in (None, ""):  # Ansible before 2.19 renders none as ""
                read[name] = _READERS[name](value)
        except InputError as error:
            raise InputError(f"ampnode_{name}: {error}") from None
    return Wishes(**read)


def _open_files(value: Any) -> int:
    if not re.fullmatch(r"[0-9]+", str(value).strip()) or int(value) < 1024:
        raise InputError(f"{value!r} is not a whole number from 1024 up")
    return int(value)


def _size_kib(value: Any) -> int:
    if str(value).strip() == "0":
        return 0
    size = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT])(?:I?B)?", str(value).strip().upper())
    if not size:
        raise InputError(f"{value!r} is not a size with a unit, such as 2M or 16GiB")
    return int(float(size[1]) * KIB[size[2]])


def _transparent_mode(value: Any) -> str:
    mode = str(value).strip().lower()
    if mode not in TRANSPARENT_MODES:
        raise InputError(f"{value!r} is not one of {', '.join(TRANSPARENT_MODES)}")
    return mode


def _interface(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[\w.@-]{0,15}", value.strip(), re.ASCII):
        raise InputError(f"{value!r} is not the name of one interface")
    return value.strip()


def _table(value: Any, key_form: re.Pattern[str], example: str) -> dict[str, Optional[str]]:
    if not isinstance(value, Mapping):
        raise InputError(f"expected a mapping such as {example}, found {value!r}")
    table: dict[str, Optional[str]] = {}
    for key, item in value.items():
        if not key_form.fullmatch(str(key)):
            raise InputError(f"{key!r} is not a key such as the one in {example}")
        # Neither the kernel nor NCCL knows "True". A line break would start another setting.
        text = " ".join(filter(None, re.split(r"[ \t]", str(int(item) if isinstance(item, bool) else item))))
        if isinstance(item, (Mapping, list)) or not text or not text.isprintable():
            raise InputError(f"the value of {key} must be one line of text or a number, not {item!r}")
        table[key] = None if item is None else text
    return table


_READERS: dict[str, Any] = {
    "open_files": _open_files,
    "sysctl": lambda value: _table(value, SYSCTL_KEY, "{vm.swappiness: 10}"),
    "transparent_hugepages": _transparent_mode,
    "hugepages_pool": _size_kib,
    "hugepages_page_size": _size_kib,
    "nccl_interface": _interface,
    "nccl_settings": lambda value: _table(value, NCCL_KEY, "{NCCL_IB_SL: 1}"),
}
