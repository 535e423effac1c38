"""ethosu-dse compile"""

from __future__ import annotations

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from compiler.schedule.options import Allocator, Options
from compiler.support.errors import InputError, blamed_on
from compiler.support.quick_classes import replace
from compiler.support.text import choose
from compiler.target.uses import HardwareUse
from dse.cli.parser import Parser, whole_number
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_target, target_of
from dse.cli.vela_flags import without_unused_flags
from dse.cli.version import print_version
from dse.report.console import note, printable

if TYPE_CHECKING:
    from compiler.frontends.tflite.edits import Edits
    from compiler.target.resolve import Target
    from dse.vela_compat.single import PayloadForm

_MAX_ALIGNMENT_BYTES = 1 << 16
_PHASES = ("graph", "passes", "schedule", "commands")


def add_arguments(parser: Parser) -> None:
    add, switch = parser.add_argument, parser.add_switch
    add("models", nargs="*", metavar="MODEL", help="A .tflite or .tosa file, or zoo:NAME.")
    add_target(parser)
    add(
        "--optimise",
        "--optimize",
        default="Performance",
        metavar="NAME",
        help="Size, Balanced or Performance, the default.",
    )
    add("--arena-cache-size", metavar="BYTES", help="The most SRAM for the arena, or for the cache if it is dedicated.")
    add(
        "--tensor-allocator", default="HillClimb", metavar="NAME", help="Greedy, LinearAlloc or HillClimb, the default."
    )
    add("--cpu-tensor-alignment", type=int, default=16, metavar="BYTES", help="A power of two, from 16, the default.")
    add(
        "--max-block-dependency",
        type=whole_number(0),
        metavar="N",
        help="Default: the most that the NPU allows.",
    )
    add(
        "--steps",
        type=whole_number(2, 1000),
        default=Options().steps,
        metavar="N",
        help="The most steps in the staircase. Default: %(default)s.",
    )
    switch("--disable-cascading", help="Finish each operation before the next.")
    switch("--disable-buffering", help="Never copy weights to SRAM.")
    switch("--disable-chaining", help="On an Ethos-U85, write every result to memory.")
    switch("--disable-fwd", help="On an Ethos-U85, never use the fast weight decoder.")
    switch("--disable-ifm-reuse", help="Never write an output over an input.")
    switch("--preserve-inputs", help="Never overwrite the model's inputs.")
    switch("--drop-float-edges", help="Leave out float conversions at the edges.")
    switch("--forbid-cpu-fallback", help="Fail if any operator stays on the CPU.")
    add("--output-dir", type=Path, default=Path("output"), metavar="DIR", help="Default: output.")
    add("--output-format", default="tflite", metavar="tflite|raw", help="Default: tflite.")
    add("--cop-format", default="COP1", metavar="COP1|COP2", help="COP1, the default, or COP2 for Linux's driver.")
    switch("--separate-io-regions", help="Put inputs and outputs in regions 3 and 4. Needs COP2.")
    add("--ignore-ops", action="append", default=[], metavar="OP[,OP...]", help="Leave these operators on the CPU.")
    switch("--force-symmetric-int-weights", help="Take the zero points of signed weights for 0. Results change.")
    switch("--enable-debug-db", help="Write NAME_debug.xml, which ties commands to operators.")
    switch("--show-cpu-operations", help="List each CPU operator with its reason.")
    switch("--verbose-performance", "--verbose-all", help="Print each layer, and write NAME_per-layer.csv.")
    add("--dump", metavar="PHASE", help="Print the graph, passes, schedule or commands, and write no file.")
    switch("--supported-ops-report", help="Write SUPPORTED_OPS.md here, and stop.")
    switch("--version", help="Print the version, and stop.")
    parser.rewrite = partial(without_unused_flags, parser.flags)


def execute(given: Namespace) -> ExitStatus:
    if given.version:
        return print_version()
    return _write_operator_report() if given.supported_ops_report else _compile(given)


def _compile(given: Namespace) -> ExitStatus:
    from dse.engine.models import read_model
    from dse.spec.models import workloads_of
    from dse.spec.sweep import strategy_for_one_model
    from dse.vela_compat.render.output import summary_lines, write_files
    from dse.vela_compat.single import DoesNotFitError, compile_single, open_model

    workloads = workloads_of(given.models)
    if len(workloads) != 1:
        raise InputError(f"compile takes one model, not {len(workloads)}")
    options, budget_bytes = _options(given), _budget_bytes(given.arena_cache_size)
    strategy = strategy_for_one_model(given.optimise, "--optimise")
    raw = choose(given.output_format, ("tflite", "raw"), "--output-format") == "raw"
    phase = None if given.dump is None else choose(given.dump, _PHASES, "--dump")
    target, form, file = _target(given), _payload_form(given), read_model(workloads[0])
    model = open_model(
        file, _edits(given), drop_float_edges=given.drop_float_edges, must_be_compilable=phase != "graph"
    )
    request = (model, target, strategy, budget_bytes, options)
    try:
        if phase is not None:
            from dse.vela_compat.dump import dump_phase

            if given.forbid_cpu_fallback:
                note("--forbid-cpu-fallback is ignored: --dump only prints")
            print(printable(dump_phase(phase, *request)))
            return ExitStatus.DONE
        program = compile_single(*request, form)
    except DoesNotFitError as error:
        note(f"{model.path}: does not fit: {error}", "error")
        return ExitStatus.CHECK_FAILED
    per_layer, list_cpu = given.verbose_performance, given.show_cpu_operations or given.forbid_cpu_fallback
    print(printable("\n".join(summary_lines(program, cpu_operators=list_cpu, per_layer=per_layer))))
    if given.forbid_cpu_fallback and program.cpu.operators:
        note(f"{model.path}: operators stay on the CPU, which --forbid-cpu-fallback forbids", "error")
        return ExitStatus.CHECK_FAILED
    path = write_files(
        program, workloads[0].name, given.output_dir, raw=raw, per_layer=per_layer, debug_db=given.enable_debug_db
    )
    print(printable(f"Wrote {path}{' (synthetic weights)' * workloads[0].is_synthetic}"))
    return ExitStatus.DONE


def _target(given: Namespace) -> Target:
    target = target_of(given)
    disabled = {HardwareUse.CHAINING: given.disable_chaining, HardwareUse.FAST_DECODER: given.disable_fwd}
    lacks = {*target.platform.lacks, *(use for use, is_disabled in disabled.items() if is_disabled)}
    return replace(target, platform=replace(target.platform, lacks=tuple(sorted(lacks))))


def _options(given: Namespace) -> Options:
    return Options(
        steps=given.steps,
        allocator=Allocator(choose(given.tensor_allocator, Allocator, "--tensor-allocator")),
        cascading=not given.disable_cascading,
        overlap=not given.disable_ifm_reuse,
        weight_buffering=not given.disable_buffering,
        preserve_inputs=given.preserve_inputs,
        max_block_dependency=given.max_block_dependency,
        cpu_tensor_alignment_bytes=_checked_alignment(given.cpu_tensor_alignment),
    )


def _edits(given: Namespace) -> Edits:
    from compiler.frontends.tflite.edits import Edits, operator_kinds

    names = (name for listed in given.ignore_ops for name in listed.split(",") if name.strip())
    with blamed_on("--ignore-ops"):
        return Edits(cpu_kinds=operator_kinds(names), symmetric_weights=given.force_symmetric_int_weights)


def _payload_form(given: Namespace) -> PayloadForm:
    from dse.vela_compat.single import PayloadForm

    form = PayloadForm[choose(given.cop_format, ("COP1", "COP2"), "--cop-format")]
    if given.separate_io_regions and form is PayloadForm.COP1:
        raise InputError("needs --cop-format COP2", "--separate-io-regions")
    return PayloadForm.SEPARATE_IO if given.separate_io_regions else form


def _budget_bytes(text: str | None) -> int | None:
    from compiler.support.units import parse_size_bytes

    with blamed_on("--arena-cache-size"):
        return None if text is None else parse_size_bytes(text, allow_zero=True)


def _checked_alignment(alignment_bytes: int) -> int:
    if not 16 <= alignment_bytes <= _MAX_ALIGNMENT_BYTES or alignment_bytes.bit_count() != 1:
        raise InputError(f"should be a power of two from 16 to {_MAX_ALIGNMENT_BYTES}", "--cpu-tensor-alignment")
    return alignment_bytes


def _write_operator_report() -> ExitStatus:
    from compiler.pipeline.manual import operator_manual
    from dse.engine.atomic import require_ours, write_atomically

    path = Path("SUPPORTED_OPS.md")
    require_ours(path, b"compiler.lowering.manual", b"--supported-ops-report")  # the second is in Vela's
    write_atomically(path, operator_manual().encode())
    print("Wrote SUPPORTED_OPS.md")
    return ExitStatus.DONE
