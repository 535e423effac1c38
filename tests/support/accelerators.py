"""Accelerators for tests that care only about the family."""

import os

from compiler.target.accelerator import ACCELERATORS, FamilyName

U55 = ACCELERATORS["ethos-u55-128"]
U55_U65_ACCELERATORS = {name: each for name, each in ACCELERATORS.items() if each.family is not FamilyName.U85}
U55 = ACCELERATORS["ethos-u55-128"]  # to lower for, where a test cares only about the family
U85_ACCELERATORS = {name: each for name, each in ACCELERATORS.items() if each.family is FamilyName.U85}
U85 = ACCELERATORS["ethos-u85-256"]
# ALSO_ON_U85=1 has the tests of the TFLite and TOSA operators run each of their models on a U85 too.
ALSO_ON_U85 = bool(os.environ.get("ALSO_ON_U85"))
