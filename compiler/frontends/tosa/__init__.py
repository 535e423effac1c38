"""From a TOSA graph to the IR. TOSA states its integer arithmetic, so these rules keep it and choose none."""
