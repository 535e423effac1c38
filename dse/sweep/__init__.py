"""Runs a spec, and writes the results into a folder."""
