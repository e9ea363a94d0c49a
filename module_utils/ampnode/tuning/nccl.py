"""The lines of nccl.conf."""

from typing import Optional

from ..errors import InputError
from ..node.model import Node
from .wishes import Wishes

OWNER_MARK = "# Managed by ampnode"
LONGEST_VALUE = 1023  # NCCL cuts a longer one without a word


def plan_nccl(node: Node, wishes: Wishes, notes: list[str]) -> dict[str, str]:
    values: dict[str, Optional[str]] = {"NCCL_DEBUG": "WARN"}
    if "NCCL_SOCKET_IFNAME" not in wishes.nccl_settings:
        interface = _socket_interface(node, wishes.nccl_interface, notes)
        # The leading "=" asks for this very name; without it eth1 would match eth10 too.
        values["NCCL_SOCKET_IFNAME"] = interface and f"={interface}"
    values.update(wishes.nccl_settings)
    settings = {key: value for key, value in values.items() if value is not None}
    for key, value in settings.items():
        if len(value.encode()) > LONGEST_VALUE:
            raise InputError(f"ampnode_nccl_settings: NCCL reads only {LONGEST_VALUE} bytes of {key}")
    if not owns_nccl_conf(node):
        notes.append(_differences(node.network.nccl_conf or "", settings))
    return settings


def owns_nccl_conf(node: Node) -> bool:
    """NCCL has no drop-ins, so a file that someone else wrote is theirs."""
    return not node.network.nccl_conf or node.network.nccl_conf.startswith(OWNER_MARK)


def _socket_interface(node: Node, wanted: str, notes: list[str]) -> Optional[str]:
    interfaces = node.network.interfaces
    if wanted:
        names = [nic.name for nic in interfaces]
        if wanted not in names:
            raise InputError(f"ampnode_nccl_interface: this host has no {wanted}; it has {', '.join(names) or 'none'}")
        return wanted
    up = [nic for nic in interfaces if nic.up]
    routed = next((nic for nic in up if nic.default_route), None)
    speed = routed.speed_mbit or 0 if routed else 0
    # A faster port may be the training fabric or the storage network; only the user knows.
    faster = [nic.name for nic in up if nic.physical and (nic.speed_mbit or 0) > speed]
    if routed and not faster:
        return routed.name
    why = f"{', '.join(faster)} is faster than {routed.name}, which has" if routed else "no interface has"
    notes.append(f"NCCL_SOCKET_IFNAME is left unset: {why} the default route. Name one in ampnode_nccl_interface")
    return None


def _differences(conf: str, settings: dict[str, str]) -> str:
    # As NCCL reads it: split at the first "=", nothing trimmed, and the first of a name wins.
    theirs = dict(line.partition("=")[::2] for line in reversed(conf.splitlines()))
    differences = [
        f"{key} is {theirs.get(key, 'unset')}, not {value}"
        for key, value in settings.items()
        if theirs.get(key) != value
    ]
    return f"/etc/nccl.conf is not ampnode's and is kept; {'; '.join(differences) or 'it has every planned value'}"
