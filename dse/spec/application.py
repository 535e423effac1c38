"""Reads the `chains` and the `headroom` of a spec."""

from __future__ import annotations

from collections.abc import Sequence

from yaml import MappingNode, Node

from compiler.support.errors import InputError
from compiler.support.text import quoted
from compiler.support.units import parse_number, parse_seconds
from dse.spec.document import Walker, is_null, text_of
from dse.spec.paths import MAX_WORKLOADS, checked_name
from dse.spec.sweep import Chain, Headroom, Workload
from dse.spec.triggers import checked_chain

CHAIN_KEYS = ("name", "path", "deadline")
HEADROOM_KEYS = ("time", "sram", "flash")
_MOST_HEADROOM = 100.0


def read_chains(walker: Walker, node: Node | None, workloads: Sequence[Workload]) -> list[Chain]:
    chains: list[Chain] = []
    for item in walker.items(node):
        errors_before = len(walker.errors)
        fields = walker.fields(item, "chains", CHAIN_KEYS)
        chain = Chain(
            name=walker.value(fields, "name", checked_name, ""),
            path=tuple(walker.values(fields.get("path"), "path", str)),
            deadline_s=walker.value(fields, "deadline", parse_seconds, None),
        )
        if len(chains) == MAX_WORKLOADS:
            walker.fail(item, f"chains: more than the limit of {MAX_WORKLOADS}")
            break
        if len(walker.errors) == errors_before and workloads:
            with walker.at(fields.get("path", item), "chains"):
                chains.append(checked_chain(chain, workloads, chains))
    return chains


def read_headroom(walker: Walker, node: Node | None) -> Headroom:
    """One value stands for all three kinds."""
    if isinstance(node, MappingNode):
        fields = walker.fields(node, "headroom", HEADROOM_KEYS)
        return Headroom(**{key: walker.value(fields, key, parse_headroom, 0.0) for key in fields})
    if node is not None and not is_null(node):
        with walker.at(node, "headroom"):
            return Headroom(**dict.fromkeys(HEADROOM_KEYS, parse_headroom(text_of(node))))
    return Headroom()


def parse_headroom(text: str) -> float:
    """A bare 20 or 1.2 could be a percentage, a share or a factor, so it needs its sign."""
    share = 0.0 if text.strip().casefold() == "none" else parse_number(text, allow_zero=True)
    if share >= 1 and "%" not in text:
        raise InputError(f"{quoted(text.strip())} is ambiguous; write a percentage, such as 20%")
    if share > _MOST_HEADROOM:
        raise InputError(f"{quoted(text.strip())} is more than the limit of {_MOST_HEADROOM:.0%}")
    return share
