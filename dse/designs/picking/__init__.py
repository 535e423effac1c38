"""Picks a step for each workload, within an SRAM size and the requirements."""
