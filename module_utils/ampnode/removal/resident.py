"""What runs on a node by itself: the command, its units and its records."""

from ..node import own_files as own
from ..node.tree import Tree
from .model import Removal

TUNE_UNIT = (own.unit_link("tune"), own.unit_file("tune"))


def plan_resident(tree: Tree, removal: Removal, stack: bool) -> None:
    """Without `stack`, only what would bring the tuning back."""
    if not stack:
        removal.add_marked(tree, TUNE_UNIT)
        return
    # A scheduler must never require a unit that is gone, so its link goes first.
    gate = [*tree.glob(own.GATE_LINKS), own.unit_link("gate"), own.unit_file("gate")]
    removal.admits = tree.exists(own.unit_file("gate"))
    removal.add_marked(tree, (*gate, *TUNE_UNIT, own.COMMAND))
    removal.files += filter(tree.exists, (own.NODE_CONFIG, own.NODE_LOCK))
    removal.folders += filter(tree.exists, (own.RELEASES, own.VERDICTS, own.TURNS))
