"""ethosu-dse export"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.decision_flags import add_no_vela, add_run_and_design, amendments_of
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.report.console import note, printable


def add_arguments(parser: Parser) -> None:
    add_run_and_design(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("output"),
        metavar="DIR",
        help="Each design gets its own folder in here. Default: output.",
    )
    parser.add_switch("--force", help="Export the design even if it misses its requirements.")
    add_no_vela(parser)


def execute(given: Namespace) -> ExitStatus:
    from dse.designs.requirements import misses
    from dse.engine.record import Status
    from dse.firmware.board import firmwares_of
    from dse.firmware.export import artifacts_of
    from dse.firmware.render.export import MANIFEST_NAME, Export, export_sections, write_export
    from dse.firmware.render.firmware import firmware_folders, firmware_sections
    from dse.report.sections import print_sections
    from dse.runs.run import open_amended
    from dse.runs.with_vela import with_vela
    from dse.sizing.decision import design_meant
    from dse.sizing.render.with_vela import vela_sections

    with open_amended(given.folder, amendments_of(given)) as run:
        design = design_meant(run, given.design)
        missed = "; ".join(miss.reason for miss in misses(design, run.spec)) if design.status is Status.OK else ""
        if missed and not given.force:
            note(f"design {design.id} misses its requirements: {missed}", "error")
            note("nothing was written; --force exports it all the same", "error")
            return ExitStatus.CHECK_FAILED
        if missed:
            note(f"design {design.id} misses its requirements: {missed}", "warning")
        artifacts = artifacts_of(run, design)
        print_sections(export_sections(run, design, artifacts))
        if any(artifact.check.failed for artifact in artifacts):
            note("a program failed its check in the simulator, so nothing was written", "error")
            return ExitStatus.CHECK_FAILED
        command = ["ethosu-dse", "export", str(given.folder), design.id, *run.amended_by, "--out", str(given.out)]
        command += ["--force"] * bool(missed)
        firmware = firmware_folders(run.spec, firmwares_of(run.spec, design, artifacts))
        vela = None if given.no_vela else with_vela(run, design)
        print_sections([*firmware_sections(run.spec, artifacts, firmware), *vela_sections(design, run.spec, vela)])
        written = write_export(run, design, Export(artifacts, firmware, vela), given.out, command)
    print(printable(f"Wrote {written}\n{MANIFEST_NAME} there says how to compile each model again."))
    return ExitStatus.DONE
