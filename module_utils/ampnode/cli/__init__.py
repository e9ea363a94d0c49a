"""The `ampnode` command."""
