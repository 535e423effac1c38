"""From a schedule to a command stream."""
