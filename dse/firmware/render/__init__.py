"""What `export` and `simulate` print and write."""
