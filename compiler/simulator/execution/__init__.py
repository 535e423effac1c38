"""What running a command stream means in every NPU family: feature maps, commands in flight, the issue loop."""
