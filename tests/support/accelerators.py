"""The accelerators that share one command set."""

from compiler.target.accelerator import ACCELERATORS, FamilyName

U55_U65_ACCELERATORS = {name: each for name, each in ACCELERATORS.items() if each.family is not FamilyName.U85}
