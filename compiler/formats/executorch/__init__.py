"""ExecuTorch programs, which are `.pte` files: plain records and a reader."""
