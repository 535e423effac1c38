"""The passes in one order, with the lives and shapes of their storages."""
