"""Compiler back ends, executors and the cache."""
