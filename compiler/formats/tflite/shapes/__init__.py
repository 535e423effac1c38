"""The sizes that a converter left open, worked out from those of the inputs."""
