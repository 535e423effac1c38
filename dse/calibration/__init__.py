"""Fits a memory system to cycles measured on a board."""
