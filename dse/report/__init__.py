"""Rendering that several rooms share: the terminal, tables, JSON and HTML."""
