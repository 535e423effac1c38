"""Serial loops as machine code. Numba compiles each once; later processes load it without importing Numba."""
