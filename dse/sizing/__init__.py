"""From a ranked run to a decision: what to build, why, and how sure that is."""
