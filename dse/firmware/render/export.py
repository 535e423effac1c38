"""Writes a design's folder: compiled models, their sources, the ini, and the commands that make them again."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from compiler.formats.tosa.reader import is_tosa
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.target.vela_ini.writer import ini_text
from dse.designs.design import Design
from dse.designs.holdings import weights_in
from dse.designs.requirements import misses
from dse.engine.atomic import write_atomically
from dse.engine.vela.invocation import invocation
from dse.firmware.banks import deployment_of
from dse.firmware.export import Artifact
from dse.firmware.generator.files import Sources
from dse.firmware.render.executorch import build_module, delegate_files, module_name
from dse.firmware.render.firmware import firmware_document, firmware_files
from dse.report.json_output import Document, json_text
from dse.report.sections import Bullets, Section
from dse.report.wording import counted
from dse.runs.run import Run
from dse.runs.with_vela import WithVela, with_one_memory
from dse.sizing.render.documents import design_document
from dse.sizing.render.phrases import described
from dse.sizing.render.with_vela import vela_document

MANIFEST_NAME = "export.json"
_VELA_INI = "vela.ini"
_EXACT_INI = "exact.ini"
_SYSTEM = "Dse"
_LONGEST_STEM = 60


class Export(NamedTuple):
    artifacts: Sequence[Artifact]
    firmware: Mapping[str, Sources]  # by folder
    with_vela: WithVela | None


def write_export(run: Run, design: Design, export: Export, out: Path, command: Sequence[str]) -> Path:
    """Gives the design's own folder inside `out`."""
    artifacts = export.artifacts
    files = _ini_files(design)
    own_ini = _EXACT_INI if _EXACT_INI in files and design.variant.compiler.is_native else _VELA_INI
    models = []
    for stem, artifact in zip(_stems(artifacts), artifacts, strict=True):
        if artifact.delegates:
            made, model = _executorch_files(artifact, stem, module_name(stem, files), own_ini)
            files |= made
            models.append(model)
            continue
        source = f"source/{stem}.{'tosa' if is_tosa(artifact.source.data) else 'tflite'}"
        files |= {source: artifact.source.data, f"{stem}_vela.tflite": artifact.data}
        images, placement = _placement(design, artifact, stem)
        files |= images
        models.append(_model_document(artifact, f"{stem}_vela.tflite", source, own_ini) | placement)
    files |= firmware_files(export.firmware)
    manifest = {
        **design_document(run, design),
        "command": shlex.join(command),
        "compiler_hash": run.provenance.compiler_hash,
        "compiler_version": run.provenance.compiler_versions[design.variant.compiler.name],
        "meets_requirements": not misses(design, run.spec),
        "models": models,
        "firmware": firmware_document(export.firmware),
        "with_vela": vela_document(run.spec, export.with_vela),
    }
    folder = _free_folder(out, f"{design.variant.accelerator}-{design.id}", files)
    manifest_data = (json_text(manifest) + "\n").encode()
    if folder.exists():
        write_atomically(folder / MANIFEST_NAME, manifest_data)
    else:
        _write_folder(folder, {**files, MANIFEST_NAME: manifest_data})
    return folder


def _write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes the folder so that it appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".export.") as scratch:
        draft = Path(scratch) / folder.name
        for name, data in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        draft.rename(folder)


def _ini_files(design: Design) -> dict[str, bytes]:
    """Vela reads only whole cycles of latency. Where that rounds, our own compiler gets a second file."""
    platform, family = with_one_memory(design).platform, design.variant.family
    assert platform is not None
    rounded, exact = (ini_text(platform, family, _SYSTEM, whole_cycles=whole).encode() for whole in (True, False))
    return {_VELA_INI: rounded} | ({_EXACT_INI: exact} if exact != rounded else {})


def _stems(artifacts: Sequence[Artifact]) -> list[str]:
    """Safe in any file system and shell, and distinct even where letter case is not."""
    stems: dict[str, str] = {}
    for artifact in artifacts:
        plain = re.sub(r"[^\w.-]+", "_", artifact.workload).strip("._-")[:_LONGEST_STEM] or "model"
        stem = next(name for n in count(1) if (name := plain + f"_{n}" * (n > 1)).casefold() not in stems)
        stems[stem.casefold()] = stem
    return list(stems.values())


def _free_folder(out: Path, name: str, files: Mapping[str, bytes]) -> Path:
    """Another run may give the same id to other models or another system, and then the name gets a number."""
    if out.exists() and not out.is_dir():
        raise InputError("is a file, not a folder", out)
    folders = (out / (name + f"-{n}" * (n > 1)) for n in count(1))
    return next(folder for folder in folders if not folder.exists() or _holds(folder, files))


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Whether the folder has these files, and no other model."""
    same = all((folder / name).is_file() and (folder / name).read_bytes() == data for name, data in files.items())
    return same and all(path.name in files for path in folder.glob("*.tflite"))


def _model_document(artifact: Artifact, file: str, source: str, own_ini: str) -> Document:
    compiler_job, program = artifact.program.compiler_job, artifact.program
    job = compiler_job.job
    vela = [compiler_job.compiler.executable or "vela", source, *_vela_flags(artifact, _VELA_INI)]
    vela += compiler_job.compiler.flags
    own = ["ethosu-dse", "compile", source, *_own_flags(artifact, own_ini)]
    is_exact = artifact.request_is_exact and (compiler_job.compiler.is_native or not job.drop_float_edges)
    return {
        "workload": artifact.workload,
        "file": file,
        "sha256": hashlib.sha256(artifact.data).hexdigest(),
        "size_bytes": len(artifact.data),
        "source": source,
        "source_path": artifact.source.path,
        "source_sha256": artifact.source.sha256,
        "sram_bytes": program.sram_bytes,
        "shares_arena": artifact.shares_arena,
        "state_offset": artifact.state_offset,
        "tensor_offset": artifact.tensor_offset,
        "cache_offset": artifact.cache_offset,
        "handover_bytes": program.footprint.handover_bytes,
        "pieces": [asdict(piece) for piece in program.step.pieces],
        "cycles": program.step.timing.cycles,
        "values_compared": artifact.check.compared,
        "check": artifact.check.finding,
        "compile_command": shlex.join(own if compiler_job.compiler.is_native else vela) if is_exact else None,
        "vela_command": shlex.join(vela),
    }


def _placement(design: Design, artifact: Artifact, stem: str) -> tuple[dict[str, bytes], Document]:
    """A model that is split gets an image for each memory. Any other is its own image."""
    footprint = artifact.program.footprint
    file_in, images, redirects = deployment_of(design.variant, footprint, artifact.data)
    names = {memory: f"{stem}.{memory}.bin" if len(images) > 1 else f"{stem}_vela.tflite" for memory in images}
    document = {
        "weights_in": weights_in(design.variant, footprint),
        "resident_bytes": footprint.resident_bytes,
        "file_in": file_in,
        "images": names,
        "redirects": [each._asdict() for each in redirects],
    }
    return {names[memory]: data for memory, data in images.items()}, document


def _executorch_files(artifact: Artifact, stem: str, module: str, own_ini: str) -> tuple[dict[str, bytes], Document]:
    """With its entry in the manifest. ExecuTorch runs the compiler, so a module takes the place of the commands."""
    compiler_job, source = artifact.program.compiler_job, f"source/{stem}.pte"
    is_native, delegates = compiler_job.compiler.is_native, delegate_files(artifact, stem)
    flags = _own_flags(artifact, own_ini) if is_native else _vela_flags(artifact, _VELA_INI)
    document = {
        **_model_document(artifact, module, source, own_ini),
        **dict.fromkeys(("file", "sha256", "size_bytes", "compile_command", "vela_command")),
        "build_module": module,
        "delegates": [
            {"file": name, "sha256": hashlib.sha256(data).hexdigest(), "size_bytes": len(data)}
            for name, data in delegates.items()
        ],
        "scratch_bytes": artifact.program.step.footprint.arena_bytes,
        "fast_scratch_bytes": artifact.program.step.footprint.cache_bytes,
    }
    return {source: artifact.source.data, module: build_module(flags, is_native=is_native), **delegates}, document


def _own_flags(artifact: Artifact, ini: str) -> list[str]:
    job = artifact.program.compiler_job.job
    return [
        *_vela_flags(artifact, ini),
        *("--steps", str(job.options.steps)),
        *["--disable-ifm-reuse"] * (not job.options.overlap),
        *["--preserve-inputs"] * job.options.preserve_inputs,
        *["--drop-float-edges"] * job.drop_float_edges,
    ]


def _vela_flags(artifact: Artifact, ini: str) -> list[str]:
    job = artifact.program.compiler_job.job
    job = replace(job, request=artifact.request, options=replace(job.options, preserve_inputs=False))
    (_, *flags), files = invocation(job, artifact.source.data)
    return [ini if flag in files else flag for flag in flags if flag != "--enable-debug-db"]


def _size_text(artifact: Artifact) -> str:
    return counted(len(artifact.delegates), "delegate") if artifact.delegates else f"{len(artifact.data):,} bytes"


def export_sections(run: Run, design: Design, artifacts: Sequence[Artifact]) -> list[Section]:
    lines = [f"{each.workload}, {_size_text(each)}. {each.check.finding}" for each in artifacts]
    return [Section(f"Design {design.id}: {described(design, run.spec)}", [Bullets(lines)])]
