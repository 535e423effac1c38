"""Links generated firmware for a Cortex-M55, with its own linker fragment."""

import re
import tempfile
from pathlib import Path

from tests.support.firmware.host_board import STRICT, run_tool

_SCRIPT = """
MEMORY {{ CODE : ORIGIN = 0, LENGTH = 1M  DATA : ORIGIN = 0x8000000, LENGTH = 1M {memories} }}
{aliases}
ENTRY(dse_self_test)
SECTIONS {{
  .text : {{ *(.text* .rodata* .ARM.exidx*) }} > CODE
  .data : {{ *(.data*) }} > DATA AT> CODE
  .bss : {{ *(.bss*) }} > DATA
  INCLUDE dse.ld
}}
"""


def linked_bytes(folder):
    """From the linker's map, the bytes in each region that dse.ld names. `code` and `data` are the rest."""
    regions = re.findall(r'REGION_ALIAS\("(\w+)"', (Path(folder) / "dse.ld").read_text())
    memories = " ".join(f"M{at} : ORIGIN = {at + 1 << 28}, LENGTH = 256M" for at in range(len(regions)))
    aliases = "\n".join(f'REGION_ALIAS("{name}", M{at});' for at, name in enumerate(regions))
    with tempfile.TemporaryDirectory() as scratch:
        script, link_map = Path(scratch) / "board.ld", Path(scratch) / "board.map"
        script.write_text(_SCRIPT.format(memories=memories, aliases=aliases))
        run_tool(
            *("arm-none-eabi-gcc", "-mcpu=cortex-m55", "-mthumb", "-Os", *STRICT, f"-I{folder}", f"-L{folder}"),
            *(*sorted(Path(folder).glob("*.c")), Path(__file__).with_name("host_board.c")),
            *("-nostartfiles", "--specs=nano.specs", "-Wl,--defsym=_sbrk=0,--no-warn-rwx-segments"),
            *(f"-Wl,-Map={link_map}", "-T", script, "-o", Path(scratch) / "board.elf"),
        )
        sections = re.findall(r"^\.(?:text|data|bss|dse_\w+)\s+0x(\w+)\s+0x(\w+)", link_map.read_text(), re.MULTILINE)
    ends = {}
    for address, size_bytes in ((int(each, 16) for each in section) for section in sections):
        name = regions[(address >> 28) - 1] if address >> 28 else "data" if address >> 27 else "code"
        ends[name] = max(ends.get(name, 0), address % (1 << 27) + size_bytes)
    return ends
