"""A compiled program outside a model file: Vela's raw `.npz`, and the blocks that ExecuTorch makes of it."""
