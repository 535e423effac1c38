"""How long the hardware takes: the physics that the timing replay and the scheduler share."""
