"""A call's arguments as a block of 64-bit words, and the expressions that rebuild them on the other side."""

from __future__ import annotations

import ctypes
from dataclasses import field
from functools import cache
from typing import Any

import numpy as np

from compiler.support.quick_classes import dataclass

# Machine code sees the one block three times, as words of each of these types.
VIEWS = ("addresses", "integers", "reals")
RAISED = -(1 << 63)  # what a kernel gives if it ends in an exception
# NumPy's C interface has an array's data pointer right after the object's header. `array.ctypes` is far slower.
_DATA_OFFSET, _word_at = object.__basicsize__, ctypes.c_size_t.from_address


def flatten(values: tuple[Any, ...], kinds: list[Any], words: list[Any]) -> None:
    """Calls with equal `kinds` share their machine code. This runs at every call."""
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            if not value.flags.c_contiguous:
                raise TypeError("jitted code takes only C-contiguous arrays")
            kinds += value.dtype, value.ndim
            words.append(_word_at(id(value) + _DATA_OFFSET).value)
            words += value.shape
        elif issubclass(kind, tuple):
            kinds += kind, len(value)
            flatten(value, kinds, words)
        else:
            kinds.append(kind)
            words.append(value)


@dataclass(slots=True)
class Signature:
    word_formats: str = ""  # as `struct` spells them
    expressions: str = ""
    types: dict[str, Any] = field(default_factory=dict)  # the dtypes and tuple classes that the expressions name

    @property
    def text(self) -> str:
        """The same in every process."""
        return repr((self.expressions, [*map(_name_of, self.types.values())]))


@cache
def _name_of(kind: Any) -> str:
    return repr(kind.descr if isinstance(kind, np.dtype) else kind._fields)


def signature_of(arguments: tuple[Any, ...]) -> Signature:
    signature = Signature()
    signature.expressions = _listed(arguments, signature)
    return signature


def _listed(values: tuple[Any, ...], signature: Signature) -> str:
    return "".join(f"{_expression(value, signature)}, " for value in values)


def _expression(value: Any, signature: Signature) -> str:
    def word(view: str, word_format: str) -> str:
        signature.word_formats += word_format
        return f"{view}[{len(signature.word_formats) - 1}]"

    def named(kind: Any) -> str:
        signature.types[name := f"type_{len(signature.types)}"] = kind
        return name

    if type(value) is np.ndarray:
        return f"carray({word('addresses', 'Q')}, ({_listed(value.shape, signature)}), {named(value.dtype)})"
    if isinstance(value, tuple):
        return f"{named(type(value)) if hasattr(value, '_fields') else ''}({_listed(value, signature)})"
    if isinstance(value, bool):
        return f"{word('integers', 'q')} != 0"
    if isinstance(value, int | np.integer):
        return word("integers", "q")
    if isinstance(value, float):
        return word("reals", "d")
    raise TypeError(f"jitted code takes no {type(value).__name__}")
