"""Observers: they read a machine, return frozen records and judge nothing."""
