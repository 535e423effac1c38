"""Keeps atheris from leaking arrays.

Instrumented code hands every comparison to atheris, and version 3.0 keeps a reference to each result. That is harmless
for True and False, but no mask that NumPy returns would ever be freed.
"""

import operator

import atheris

OPERATORS = (operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge)  # in CPython's numbering
PLAIN_TYPES = (int, bytes, str)  # atheris learns from the operands of these alone


def trace_plain_comparisons_only():
    """Call it once fuzzing has begun, since `atheris.Fuzz` installs a tracer of its own."""
    traced = atheris._trace_cmp

    def compare(left, right, operator_number, counter, left_is_constant):
        if isinstance(left, PLAIN_TYPES) and isinstance(right, PLAIN_TYPES):
            return traced(left, right, operator_number, counter, left_is_constant)
        return OPERATORS[operator_number](left, right)

    atheris._trace_cmp = compare
