"""What the families' models of an operation share: its cut into blocks, and its traffic on the ports."""
