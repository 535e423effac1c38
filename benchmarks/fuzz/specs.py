"""Random entries of a spec, drawn from its JSON Schema: most have the right form and unit, and many are extreme."""

import json
import re

from dse.spec.schema import schema_text

SCHEMA = json.loads(schema_text())
COUNTS = ("0", "1", "2", "3", "16", "64", "256", "1000", "99999", "1e15")
FRACTIONS = ("1e-12", "0.001", "1/3", "0.5", "1", "1.5", "7", "1e6")
# The first pattern that a key matches gives its amounts and their units.
QUANTITIES = (
    (r"_port$", ("Sram", "Dram", "OnChipFlash", "OffChipFlash"), ("",)),
    (r"_area$", ("Axi0", "Axi1"), ("",)),
    (r"^name$", ("a", "a b", "=1+1", "[red]", "<b>", "\u00e9", "nul", "x" * 200), ("",)),
    (r"clock$", FRACTIONS, (" MHz", " GHz")),
    (r"^rate$", FRACTIONS, (" Hz", " kHz")),
    (r"bandwidth$", FRACTIONS, (" MB/s", " GiB/s", " Gbit/s")),
    (r"^(latency|deadline|time|compile_timeout)$", FRACTIONS, (" ms", " s", " h")),
    (r"latency$|overhead$", COUNTS, (" ns", " us")),
    (r"^(sram|flash|dram|traffic|sram_used|sram_reserve|arena_cache_size)$", COUNTS, ("", " KiB", " MiB")),
    (r"scale$|share$|^(width|sparsity|load|area|energy|power)$", FRACTIONS, ("", "%")),
    (r"", COUNTS, ("",)),
)
FILE_KEYS = ("config",)  # no file would be found


def quantity(key, rng):
    amounts, units = next(rest for pattern, *rest in QUANTITIES if re.search(pattern, key.lower()))
    return rng.choice(amounts) + rng.choice(units)


def axis_values(key, rng):
    values = [quantity(key, rng) for _ in range(3)]
    spacing = rng.choice([{"step": values[2]}, {"count": rng.choice(COUNTS), "scale": rng.choice(("linear", "log"))}])
    return rng.choice([values[0], values[:2], {"from": values[0], "to": values[1], **spacing}])


def value_of(schema, key, rng):
    match schema:
        case {"$ref": _}:
            return axis_values(key, rng)
        case {"anyOf": choices}:
            return value_of(rng.choice(choices), key, rng)
        case {"enum": names} | {"examples": names}:
            return rng.choice(names)
        case {"items": item}:
            return [value_of(item, key, rng) for _ in range(rng.randint(1, 3))]
        case {"properties": properties}:
            keys = rng.sample(list(properties), rng.randint(1, 2)) + ["model"] * ("model" in properties)
            return {key: value_of(properties[key], key, rng) for key in keys}
        case {"additionalProperties": item}:
            return {rng.choice(("SOFTMAX", "old")): value_of(item, key, rng)}
        case {"type": "boolean"}:
            return rng.random() < 0.5
    return quantity(key, rng)


def with_random_entry(document, rng):
    """A mapping gains keys, and any other value is replaced. Half of all entries are axes."""
    key = rng.choice(["space", rng.choice([key for key in SCHEMA["properties"] if key not in FILE_KEYS])])
    old, new = document.get(key), value_of(SCHEMA["properties"][key], key, rng)
    return document | {key: old | new if isinstance(old, dict) and isinstance(new, dict) else new}
