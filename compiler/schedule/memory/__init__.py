"""Layouts, addresses, weight buffers and the transfers that fill them."""
