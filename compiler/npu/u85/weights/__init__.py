"""The order in which the NPU reads weights, their two codings, and their place in memory."""
