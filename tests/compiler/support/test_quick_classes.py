"""The quick decorator gives what the standard one gives."""

import copy
import dataclasses
import inspect
import pickle
from dataclasses import field

import pytest

from compiler.support import quick_classes
from compiler.support.quick_classes import replace
from compiler.target.hardware import Memory
from compiler.target.resolve import resolve_target


def classes(decorator, **options):
    @decorator(**options)
    class Base:
        size: int
        name: str = "a"
        notes: list = field(default_factory=list, compare=False, repr=False)
        table: dict = field(default_factory=dict, hash=False)
        seen: set = field(default_factory=set, init=False, compare=False)

        def __post_init__(self):
            self.seen.add(self.size)

    @decorator(**options)
    class Derived(Base):
        depth: int = 2

    return Base, Derived


def outcome(action):
    try:
        return action()
    except (TypeError, AttributeError) as error:
        return type(error)


def behaviour(base, derived):
    one, same, other = derived(size=1), derived(size=1, notes=[3]), derived(size=1, table={1: 2})
    return [
        [(each.name, each.kind) for each in inspect.signature(derived).parameters.values()],
        repr(other),
        (one == same, one == other, one == base(size=1), one.notes is other.notes),
        outcome(lambda: hash(one) == hash(same) == hash(other)),
        outcome(lambda: derived(1, "b").name),
        outcome(lambda: derived(name="b")),
        outcome(lambda: setattr(one, "size", 2)),
        outcome(lambda: replace(one, width=2)),
        dataclasses.asdict(replace(same, size=5)),
        dataclasses.asdict(copy.deepcopy(other)),
    ]


@pytest.mark.parametrize("flags", range(16))
def test_it_behaves_as_the_standard_decorator(flags):
    options = {name: bool(flags >> bit & 1) for bit, name in enumerate(("frozen", "slots", "eq", "kw_only"))}
    expected = behaviour(*classes(dataclasses.dataclass, **options))
    assert behaviour(*classes(quick_classes.dataclass, **options)) == expected


def test_a_frozen_record_survives_pickling():
    memory = resolve_target("ethos-u55-128", None, None, ()).hardware.memories[0]
    assert type(again := pickle.loads(pickle.dumps(memory))) is Memory
    assert again == memory
