"""Network interfaces, RDMA devices and NCCL's configuration file."""

from pathlib import Path
from typing import Optional

from .model import Interface, Network
from .tree import Tree

INTERFACES = "sys/class/net"


def read_network(tree: Tree, prefix: Path) -> Network:
    """`prefix` is where ampnode writes, which need not be the machine's root."""
    gateway = _default_route(tree)
    names = [name for name in tree.names(INTERFACES) or [] if tree.exists(f"{INTERFACES}/{name}/operstate")]
    return Network(
        interfaces=[_interface(tree, name, name == gateway) for name in names if name != "lo"],
        rdma_devices=tree.names("sys/class/infiniband", may_be_absent=True) or [],
        nccl_conf=tree.text(str(prefix.absolute() / "etc/nccl.conf"), may_be_absent=True),
    )


def _interface(tree: Tree, name: str, default_route: bool) -> Interface:
    folder = f"{INTERFACES}/{name}"
    up = tree.text(f"{folder}/operstate") == "up"
    speed = tree.number(f"{folder}/speed") if up else None
    return Interface(
        name=name,
        up=up,
        physical=tree.exists(f"{folder}/device") or tree.exists(f"{folder}/bonding"),
        speed_mbit=speed if speed and speed > 0 else None,
        default_route=default_route,
    )


def _default_route(tree: Tree) -> Optional[str]:
    rows = [line.split() for line in (tree.text("proc/net/route") or "").splitlines()[1:]]
    defaults = [(int(row[6]), row[0]) for row in rows if len(row) > 7 and row[1] == row[7] == "00000000"]
    return min(defaults)[1] if defaults else None
