"""Every way to run a stretch of passes as one stage."""
