"""What each NPU family supplies to the shared lowering, scheduler and simulator."""
