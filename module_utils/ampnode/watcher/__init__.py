"""Watches a user's own PyTorch training."""
