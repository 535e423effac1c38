"""Tiny programs that check and time a board."""
