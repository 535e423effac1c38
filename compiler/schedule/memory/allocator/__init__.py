"""Addresses for buffers with known lifetimes, where some pairs may overlap by a known amount."""
