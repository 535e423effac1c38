"""What `probe` prints."""

from __future__ import annotations

import shlex
from pathlib import Path

from dse.calibration.program_names import checked_use
from dse.probe.firmware import SOURCES_FOLDER, Probe
from dse.probe.subject import Subject
from dse.report.sections import Bullets, Section


def probe_sections(subject: Subject, probe: Probe, folder: Path) -> list[Section]:
    target, uses = subject.target, [use for name in probe.programs if (use := checked_use(name))]
    memories = f"the SRAM and the {subject.memory}" if target.platform.external else "the SRAM"
    facts = [
        f"It checks {', '.join(uses) or 'no use of the hardware'}.",
        f"It times {memories} with {target.memory_mode}, the driver, and thin stripes.",
        f"It needs {', '.join(f'{size_bytes:,} bytes in {region}' for region, size_bytes in probe.regions.items())}.",
    ]
    steps = [
        f"Build {folder / SOURCES_FOLDER} into a project, as its README.md says, and save the serial log.",
        f"ethosu-dse calibrate serial.log --programs {shlex.quote(str(folder))} --out board.ini",
    ]
    title = f"A probe for the {target.accelerator.name} on {target.system}"
    return [Section(title, [Bullets(facts)]), Section("Next", [Bullets(steps)])]
