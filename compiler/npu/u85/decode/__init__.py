"""Runs one command stream on bytes, and checks it against the rules of the hardware."""
