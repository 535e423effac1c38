"""What a sweep prints, and the files that only some sweeps write."""
