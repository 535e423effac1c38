"""What the emitters of all families share: addresses, transfers, waits, and the cut into streams."""
