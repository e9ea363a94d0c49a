"""Runs a gate: observes the node, has each GPU train, and hands the evidence to the checks."""
