"""How long an Ethos-U85 takes: the physics that the timing replay and the scheduler share."""
