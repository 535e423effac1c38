"""A TOSA operator with its data operands apart from its parameters."""

from __future__ import annotations

from typing import Any

from compiler.formats.tosa.model import BITS, TosaTensor, TosaType
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass

NARROW = (TosaType.INT8, TosaType.INT16)
RESHAPES = ("RESHAPE", "IDENTITY")


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    source: int  # counts the operators of the file, without CONST and CONST_SHAPE
    name: str
    inputs: tuple[TosaTensor, ...]
    output: TosaTensor
    parameters: dict[str, Any]  # the attributes, and the values of the operands that must be constant

    def __getitem__(self, parameter: str) -> Any:
        return self.parameters[parameter]

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise refusal(self.source, self.name, cause)


def refusal(source: int, name: str, cause: str) -> InputError:
    return InputError(f"TOSA operator {source}, {name}, {cause}")


def limits(element: TosaType, unsigned: bool = False) -> tuple[int, int]:
    lowest = 0 if unsigned else -(1 << BITS[element] - 1)
    return lowest, lowest + (1 << BITS[element]) - 1
