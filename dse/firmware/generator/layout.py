"""Gives everything its place: one array for each RAM, and one for each image in a memory that keeps it.

An address is a C expression.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple

from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.firmware.generator.c_text import identifiers
from dse.firmware.generator.description import SRAM, Firmware, Redirect
from dse.firmware.generator.models import Model


class Block(NamedTuple):
    pool: str
    purpose: str
    label: str
    offset: int
    size_bytes: int

    @property
    def offset_macro(self) -> str:
        return f"DSE_OFFSET_OF_{self.label}".upper()

    @property
    def size_macro(self) -> str:
        return f"DSE_BYTES_OF_{self.label}".upper()

    @property
    def address(self) -> str:
        return f"dse_ram_{self.pool} + {self.offset_macro}"


@dataclass(slots=True)
class Pool:
    memory: str
    identifier: str
    blocks: list[Block] = field(default_factory=list)

    @property
    def size_bytes(self) -> int:
        return self.blocks[-1].offset + self.blocks[-1].size_bytes if self.blocks else 0

    def add(self, purpose: str, label: str, size_bytes: int) -> Block:
        offset = round_up(self.size_bytes, BUFFER_ALIGNMENT)
        self.blocks.append(Block(self.identifier, purpose, label, offset, size_bytes))
        return self.blocks[-1]


class Image(NamedTuple):
    symbol: str
    store: str  # the identifier of a memory that keeps it without power
    data: bytes


class Copy(NamedTuple):
    to: str
    source: str
    data: bytes

    @property
    def size_bytes(self) -> int:
        return len(self.data)


class Constants(NamedTuple):
    file: str
    images: list[Image]
    copies: list[Copy]  # in the order in which they are made
    redirects: list[tuple[Redirect, str]]  # each with where the NPU reads it


class PlacedModel(NamedTuple):
    file: str
    images: list[Image]
    copies: list[Copy]
    redirects: list[tuple[Redirect, str]]
    handover: Block | None
    arena: Block


class Layout:
    def __init__(self, firmware: Firmware, models: Sequence[Model]) -> None:
        """The arena comes last, since its size alone may be odd."""
        self.is_arena_in_sram = firmware.mode is not MemoryMode.DEDICATED_SRAM
        self.is_all_in_sram = firmware.mode is MemoryMode.SRAM_ONLY
        self._kinds = firmware.memories
        has_flash = MemoryKind.FLASH in self._kinds.values()
        *names, self._boot = identifiers([*self._kinds, "boot_flash" if has_flash else "flash"], "memory")
        self._names = dict(zip(self._kinds, names, strict=True))
        self._pools = {name: Pool(name, self._names[name]) for name in self._kinds}
        home = self._pools[SRAM if self.is_arena_in_sram else list(self._kinds)[1]]
        constants = [self._constants(model) for model in models]
        fast_bytes = firmware.fast_memory_bytes
        self.fast_memory = self._pools[SRAM].add("fast memory", "fast_memory", fast_bytes) if fast_bytes else None
        handovers = [
            home.add("handed-over results", f"slots_{each.identifier}", each.program.handover_slots * each.slot_bytes)
            if each.program.handover_slots
            else None
            for each in models
        ]
        arenas = {
            each.identifier: home.add("arena", f"arena_{each.identifier}", each.program.own_arena_bytes)
            for each in models
            if each.program.own_arena_bytes
        }
        if sharers := [each.identifier for each in models if each.identifier not in arenas]:
            arenas |= dict.fromkeys(sharers, home.add("arena", "arena", firmware.arena_bytes))
        self.models = [
            PlacedModel(*own, handover, arenas[model.identifier])
            for model, own, handover in zip(models, constants, handovers, strict=True)
        ]

    @property
    def pools(self) -> list[Pool]:
        return [pool for pool in self._pools.values() if pool.blocks]

    @property
    def stores(self) -> dict[str, int]:
        """The bytes of the images, by the identifier of their memory."""
        sizes: Counter[str] = Counter()
        for image in (image for model in self.models for image in model.images):
            sizes[image.store] = round_up(sizes[image.store], BUFFER_ALIGNMENT) + len(image.data)
        return dict(sizes)

    @property
    def regions(self) -> dict[str, int]:
        """The bytes in each of the linker's regions."""
        sizes = self.stores | {pool.identifier: pool.size_bytes for pool in self.pools}
        return {f"DSE_IN_{name.upper()}": size_bytes for name, size_bytes in sizes.items()}

    def _constants(self, model: Model) -> Constants:
        """What runs from a RAM is stored in the boot flash."""
        deployment, name = model.program.deployment, model.identifier
        images, copies, redirects, addresses = [], [], [], {}
        for number, (memory, data) in enumerate(deployment.images.items()):
            is_lasting = self._kinds[memory] is MemoryKind.FLASH
            symbol = addresses[memory] = f"dse_image{number}_{name}"
            images.append(Image(symbol, self._names[memory] if is_lasting else self._boot, data))
            if not is_lasting:
                addresses[memory] = self._pools[memory].add("models", f"image{number}_{name}", len(data)).address
                copies.append(Copy(addresses[memory], symbol, data))
        for number, each in enumerate(deployment.redirects):
            address = f"{addresses[each.stored_in]} + {each.image_offset}"
            if each.memory != each.stored_in:
                block = self._pools[each.memory].add("resident weights", f"resident{number}_{name}", each.size_bytes)
                data = deployment.images[each.stored_in][each.image_offset :][: each.size_bytes]
                copies.append(Copy(block.address, address, data))
                address = block.address
            redirects.append((each, address))
        return Constants(addresses[deployment.file_in], images, copies, redirects)
