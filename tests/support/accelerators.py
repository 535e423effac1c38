"""An accelerator to lower for, where the test cares only about the family."""

from compiler.target.accelerator import ACCELERATORS

U55 = ACCELERATORS["ethos-u55-128"]
