"""Two plain checkers of command streams: what Linux's driver refuses, and settings that no other compiler uses.

Both give a set of short reasons, and read nothing but the registers at each launch.
"""

from compiler.formats.command_stream import LAUNCHES, UNSET, Action
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode, Reg
from compiler.target.accelerator import FamilyName
from tests.support.accelerators import U55
from tests.support.commands.u85_precedent import u85_objections

_NAMES = [register.name for register in Reg]
_UNARY = (ElementwiseMode.LRELU, ElementwiseMode.ABS, ElementwiseMode.CLZ)
_ARITHMETIC = (ElementwiseMode.ADD, ElementwiseMode.SUB, ElementwiseMode.MUL)


class Command:
    """An action, and by name the registers as it finds them."""

    def __init__(self, action, mode, registers):
        self.action, self.mode = action, mode
        self.registers = dict(zip(_NAMES, registers, strict=True))

    def __getitem__(self, name):
        return self.registers[name]

    @property
    def is_elementwise(self):
        return self.action == Action.ELEMENTWISE

    @property
    def has_global_scale(self):
        return bool(self["OFM_PRECISION"] & 0x100)

    @property
    def is_padded(self):
        return any(self[f"IFM_PAD_{side}"] for side in ("TOP", "LEFT", "RIGHT", "BOTTOM"))

    def element(self, name):
        """Its bits, and whether it is signed."""
        precision = self[f"{name}_PRECISION"]
        return 8 << (precision >> (1 if name == "OFM" else 2) & 3), bool(precision & 1)

    def planes(self):
        """The rows and columns of each map in memory, the IFM's after any upscaling."""
        rows, columns = self["OFM_HEIGHT_M1"] + 1, self["OFM_WIDTH_M1"] + 1
        planes = {"OFM": (rows, columns), "IFM": (rows, columns)}
        if not self.is_elementwise:
            steps = self["KERNEL_STRIDE"]
            down, across = 1 + (steps >> 1 & 1) + 2 * (steps >> 9 & 1), 1 + (steps & 1) + 2 * (steps >> 6 & 1)
            planes["IFM"] = (
                (rows - 1) * down + self["KERNEL_HEIGHT_M1"] + 1 - self["IFM_PAD_TOP"] - self["IFM_PAD_BOTTOM"],
                (columns - 1) * across + self["KERNEL_WIDTH_M1"] + 1 - self["IFM_PAD_LEFT"] - self["IFM_PAD_RIGHT"],
            )
        elif self.mode not in _UNARY and not (broadcast := self["IFM2_BROADCAST"]) & 0x80:
            planes["IFM2"] = (1 if broadcast & 1 else rows, 1 if broadcast & 2 else columns)
        return planes


def commands_of(streams):
    for words in streams:
        table = decode_commands(words).table
        yield from map(Command, table.actions.tolist(), table.parameters.tolist(), table.registers.tolist())


def streams_of(compiled):
    return [operator.words for operator in npu_operators(read_tflite(compiled))]


def linux_refusals(streams):
    """Linux works out the last byte that each command touches, and refuses a stream in which it cannot."""
    reasons = set()
    for command in commands_of(streams):
        needed = ["DMA0_LEN"] if command.action == Action.DMA_START else []
        if command.action in LAUNCHES:
            for name, plane in command.planes().items():
                needed += [f"{name}_REGION", f"{name}_BASE{_last_tile(command, name, *plane)}"]
                if min(plane) < 1:
                    reasons.add(f"the {name} is empty")
        if command.action in (Action.CONV, Action.DEPTHWISE):
            needed += ["WEIGHT_REGION", "WEIGHT_BASE", "WEIGHT_LENGTH"]
        if command.action in (Action.CONV, Action.DEPTHWISE, Action.POOL):
            needed += [
                "KERNEL_STRIDE",
                *["SCALE_REGION", "SCALE_BASE", "SCALE_LENGTH"] * (not command.has_global_scale),
            ]
        reasons |= {f"{name} is not set" for name in needed if command[name] == UNSET}
    return reasons


def _last_tile(command, name, rows, columns):
    right = columns > command[f"{name}_WIDTH0_M1"] + 1
    return right + 2 * (rows > command[f"{name}_HEIGHT{int(right)}_M1"] + 1)


def unprecedented_settings(streams):
    return {reason for command in commands_of(streams) if command.action in LAUNCHES for reason in _oddities(command)}


def _oddities(command):
    for name, plane in command.planes().items():
        halved = name == "IFM" and command["IFM_UPSCALE"]
        rows, columns = ((size + 1) // 2 if halved else size for size in plane)
        heights = command[f"{name}_HEIGHT0_M1"], command[f"{name}_HEIGHT1_M1"]
        if max(heights) >= rows or command[f"{name}_WIDTH0_M1"] >= columns:
            yield "a tile larger than its map"
        takes_stride_0 = command.is_elementwise and name != "OFM"
        if 0 in (command[f"{name}_STRIDE_X"], command[f"{name}_STRIDE_Y"]) and not takes_stride_0:
            yield "stride 0"
    if command.action == Action.POOL:
        unscaled = command.mode == PoolMode.MAX or (command.mode == PoolMode.AVERAGE and command.is_padded)
        if not command.has_global_scale:
            yield "a pool without the global scale"
        elif unscaled and command["OFM_SCALE"] != 1:
            yield "a scale on a max pool or a padded average"
        has_window = command["KERNEL_HEIGHT_M1"] or command["KERNEL_WIDTH_M1"]
        if command.mode != PoolMode.REDUCE_SUM and has_window and command.element("IFM") != command.element("OFM"):
            yield "a pool that changes type"
    if command.is_elementwise and command.mode in _ARITHMETIC:
        if command.element("IFM")[0] == 16 and command["ACC_FORMAT"] != 1:
            yield "16-bit arithmetic in the 32-bit format"
        scaling = (command["IFM_PRECISION"] >> 8 & 3, command["OPA_SCALE"], command["OPB_SCALE"])
        if command.mode != ElementwiseMode.MUL and command.element("OFM")[0] == 32 and scaling != (0, 1, 1):
            yield "factors on a 32-bit sum"


def objections(streams, accelerator):
    if accelerator.family is FamilyName.U85:
        return u85_objections(streams)
    return linux_refusals(streams) | unprecedented_settings(streams)


def assert_has_precedent(streams, accelerator=U55):
    assert objections(streams, accelerator) == set()
