"""One module per command, and no logic."""
