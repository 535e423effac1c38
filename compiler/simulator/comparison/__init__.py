"""What is compared with the reference kernels, and on which inputs."""
