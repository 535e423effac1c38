"""Stored values and ids do not depend on the order of a dataclass's fields."""

import json
from dataclasses import make_dataclass

import numpy as np
import pytest

from dse.engine import plain
from dse.engine.fingerprint import digest

INNER = make_dataclass("Inner", [("arena", int), ("cache", int)])
STORED = make_dataclass("Outer", [("name", str), ("parts", tuple[INNER, ...])])
VALUE = STORED("a", (INNER(1, 2),))


def read_as(*inner_fields):
    inner = make_dataclass("Inner", inner_fields)
    outer = make_dataclass("Outer", [("parts", tuple[inner, ...]), ("name", str)])
    return plain.reader(outer, plain.layout_of(STORED))(json.loads(plain.dumps(VALUE)))


def test_reordered_and_added_fields_keep_their_values_and_their_digest():
    read = read_as(("cache", int), ("arena", int), ("runtime", int, 0))
    assert (read.name, vars(read.parts[0])) == ("a", {"arena": 1, "cache": 2, "runtime": 0})
    assert digest(read) == digest(VALUE)
    read.parts[0].runtime = 3
    assert digest(read) != digest(VALUE)


def test_a_renamed_field_is_not_read_as_its_default():
    with pytest.raises(LookupError, match="no field cache"):
        read_as(("arena", int), ("cache_bytes", int, 0))


def test_a_list_that_is_short_of_its_layout_is_refused():
    with pytest.raises(ValueError, match="not enough values"):
        plain.reader(make_dataclass("Inner", [("arena", int), ("cache", int, 0)]), plain.layout_of(INNER))([1])


@pytest.mark.parametrize("name", ["plain", "two\nlines \u00e9", "half a pair \udc80"])
def test_any_name_survives_in_one_line(name):
    line = plain.dumps_finite(value := STORED(name, (INNER(np.int64(1), np.float64(0.1)),)))
    assert b"\n" not in line
    assert plain.reader(STORED, plain.layout_of(STORED))(plain.loads(line)) == value
