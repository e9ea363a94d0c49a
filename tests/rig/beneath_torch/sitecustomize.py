"""Python runs this before any product code: it lays the stand-ins and faults named in $LAYERS."""

import os

import cards
import faults

for name in os.environ["LAYERS"].split():
    if hasattr(cards, name):
        getattr(cards, name)()
    elif os.environ["ONLY_ON"] in ("", os.environ.get("CUDA_VISIBLE_DEVICES")):
        getattr(faults, name)()
