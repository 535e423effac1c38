"""A run, fresh or reopened, and its folder."""
