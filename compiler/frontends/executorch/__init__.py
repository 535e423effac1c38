"""ExecuTorch programs: what their runtime needs, and what they leave on the CPU."""
