"""Names in layers.csv, for what writes it and what reads it back."""

LAYER_FLOWS = ("feature_map_read", "feature_map_write", "weight_read", "weight_write", "command_read")
LAYER_DECISIONS = ("block", "stripe_rows", "cascade", "layout", "buffering", "placement")
