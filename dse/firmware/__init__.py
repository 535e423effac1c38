"""Compiled models as files to deploy: exporting them, and checking one in the simulator."""
