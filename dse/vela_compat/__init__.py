"""`compile`, which stands in for the `vela` command."""
