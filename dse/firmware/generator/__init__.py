"""Compiled models and their expected results, to source files for a board. It knows no design and no run."""
