"""TOSA in NumPy, written from its specification. It shares only the file reader with the compiler."""
