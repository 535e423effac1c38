"""The reference kernels: ours where TensorFlow Lite Micro differs from LiteRT or speed matters, else LiteRT's."""
