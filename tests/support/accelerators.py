"""Accelerators for tests that care only about the family."""

from compiler.target.accelerator import ACCELERATORS, FamilyName

U55 = ACCELERATORS["ethos-u55-128"]
U55_U65_ACCELERATORS = {name: each for name, each in ACCELERATORS.items() if each.family is not FamilyName.U85}
