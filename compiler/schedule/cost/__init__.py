"""What each pass costs, by block, stripe height and placement."""
