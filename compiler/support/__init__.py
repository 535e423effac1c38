"""General tools that know nothing of NPUs."""
