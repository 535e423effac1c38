"""What `compile` writes and prints, under Vela's file names, columns and keys."""
