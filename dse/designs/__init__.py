"""From staircases to designs: picks, metrics, response times and ranks."""
