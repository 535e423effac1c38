"""Whole chips: those that ship, and the user's own."""
