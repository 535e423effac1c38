"""A run's tables, manifest and summary in the terminal."""
