"""What `size` and `explain` say. The terminal and the HTML report share these words."""
