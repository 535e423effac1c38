"""What the firmware must store, copy and redirect for a model whose constants are not all read from its file."""

from __future__ import annotations

from compiler.pipeline.bank_files import banks_in, without_banks
from compiler.pipeline.results import Footprint
from compiler.target.hardware import MemoryKind
from dse.designs.holdings import memory_names, weights_in
from dse.firmware.generator.description import Deployment, Redirect
from dse.spec.variants import Variant


def deployment_of(variant: Variant, footprint: Footprint, compiled: bytes) -> Deployment:
    if not footprint.banks:
        home = weights_in(variant, footprint)
        return Deployment(home, {home: compiled}, [])
    names = memory_names(variant)
    home, stored_in = names[footprint.file_in], {bank.region: names[bank.stored_in] for bank in footprint.banks}
    elsewhere = [region for region, memory in stored_in.items() if memory != home]
    images, redirects = {home: without_banks(compiled, elsewhere) if elsewhere else compiled}, []
    for whole, left in zip(banks_in(compiled), banks_in(images[home]), strict=True):
        memory, image_offset = stored_in[whole.region], left.offset
        if memory != home:
            image_offset = len(images.get(memory, b""))
            images[memory] = images.get(memory, b"") + whole.data
        read_in = MemoryKind.SRAM.value if whole.is_resident else memory
        redirects.append(
            Redirect(whole.region, whole.offset, len(whole.data), read_in, memory, image_offset, left.offset)
        )
    return Deployment(home, images, redirects)
