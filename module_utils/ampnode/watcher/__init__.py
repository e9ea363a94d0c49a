"""Watches a user's own PyTorch training.

The folder is also installed alone into training environments: it imports nothing else of ampnode, and runs on
Python 3.8.
"""

import logging
from typing import Any, Optional


def watch(
    model: Any, optimizer: Any, scaler: Any = None, *, name: Optional[str] = None, every: Optional[int] = None
) -> None:
    """Publish the health of the training that `optimizer` drives, for as long as it exists. Never raises.

    `name` is the job's, by default Slurm's or the script's. `every` samples each so many steps, whatever that costs.
    """
    try:
        from .hooks import attach  # the exporter imports this package too, and has no torch

        attach(model, optimizer, scaler, name, every)
    except Exception as error:
        logging.getLogger(__name__).warning("ampnode does not watch this training: %s", str(error))
