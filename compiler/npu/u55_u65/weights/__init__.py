"""The order in which the NPU reads weights, and their place in memory."""
