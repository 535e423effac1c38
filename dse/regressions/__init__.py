"""Compares runs through their text files, so that a baseline can live in git."""
