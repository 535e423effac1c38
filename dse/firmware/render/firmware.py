"""The `firmware` folder of an export, and what is said of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dse.firmware.export import Artifact
from dse.firmware.generator.c_text import identifiers
from dse.firmware.generator.description import Firmware
from dse.firmware.generator.files import Sources, sources_of
from dse.report.json_output import Document
from dse.report.sections import Bullets, Section
from dse.spec.sweep import Runtime, Spec

_FOLDER = "firmware"


def firmware_folders(spec: Spec, firmwares: Sequence[Firmware]) -> dict[str, Sources]:
    """Workloads that each have the chip alone get a folder each."""
    names = identifiers((each.programs[0].name for each in firmwares), "model")
    is_one = spec.together or len(spec.workloads) == 1
    return {
        _FOLDER if is_one else f"{_FOLDER}/{name}": sources_of(each)
        for name, each in zip(names, firmwares, strict=True)
    }


def firmware_files(folders: Mapping[str, Sources]) -> dict[str, bytes]:
    return {f"{folder}/{name}": data for folder, each in folders.items() for name, data in each.files.items()}


def firmware_document(folders: Mapping[str, Sources]) -> list[Document]:
    return [
        {"folder": folder, "linker_regions": each.regions, "missing_operators": each.missing_operators}
        for folder, each in folders.items()
    ]


def firmware_sections(spec: Spec, artifacts: Sequence[Artifact], folders: Mapping[str, Sources]) -> list[Section]:
    lines = []
    for folder, sources in folders.items():
        sizes = ", ".join(f"{size_bytes:,} bytes in {region}" for region, size_bytes in sources.regions.items())
        lines.append(f"{folder}/ has source files for TensorFlow Lite Micro, a self-test and a README: {sizes}.")
        if sources.missing_operators:
            lines.append(f"The runtime has no kernel for {', '.join(sources.missing_operators)}; bring your own.")
    if folders and spec.runtime is Runtime.NONE:
        lines.append("The arena includes the runtime's bytes, which the spec does not count.")
    if names := [each.workload for each in artifacts if each.delegates]:
        lines.append(
            f"There are no source files and no self-test for {', '.join(names)}: a .pte runs under ExecuTorch. "
            "Build it with its module, and give it the scratch bytes that export.json lists."
        )
    return [Section("Firmware", [Bullets(lines)])]
