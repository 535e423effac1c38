"""Builds generated firmware for the host, with our simulator in place of the runtime's kernels and of the NPU.

The simulated NPU works on the library's own memory, at the addresses that the firmware's hooks give it.
"""

import ctypes
import shutil
import subprocess
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from compiler.formats.tflite.compiled import UNPLANNED, arena_plan, npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.family import family_of
from compiler.pipeline.replay import replay
from compiler.simulator.interpreter import Interpreter, initial_value
from compiler.simulator.memory import ByteState, Memory, Window
from compiler.support.errors import InputError
from compiler.target.hardware import COMMAND_STREAM
from tests.support.shared import skip_or_fail

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wundef", "-Werror"]
_SHIM = Path(__file__).with_name("host_board.c")


def run_tool(*command):
    """Gives its output. A warning is a failure."""
    if not shutil.which(command[0]):
        skip_or_fail(f"needs {command[0]}")
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def parsed(log):
    """The fields of each `result` line, by program. Every line's CRC must be right."""
    results = {}
    for line in log.splitlines():
        text, _, crc = line.rpartition(" crc=")
        assert int(crc, 16) == zlib.crc32(text.encode()), line
        _, kind, *words = text.split()
        fields = dict(word.split("=") for word in words)
        results |= {fields["program"]: fields} if kind == "result" else {}
    return results


class NpuError(Exception):
    pass


class HostBoard:
    """`hardware` times the jobs, each region in the memory behind the port that the firmware selects.

    Set `observers` to see or change what each operation computes, and `after_start` to act once the copies are made.
    """

    def __init__(self, folder, hardware=None, driver_cycles=0):
        self.hardware, self.driver_cycles = hardware, driver_cycles
        self.observers, self.after_start, self.faults = [], lambda: None, []
        self._active_cycles = self._all_cycles = 0
        self._models, self._errors, self._factories, self._cycles = [], [], {}, {}
        with tempfile.TemporaryDirectory() as scratch:
            path, sources = Path(scratch) / "firmware.so", sorted(Path(folder).glob("*.c"))
            run_tool("gcc", *STRICT, "-shared", "-fPIC", f"-I{folder}", *sources, _SHIM, "-o", path)
            self.loaded = ctypes.CDLL(str(path))
            rows = [line.split() for line in run_tool("nm", "-DS", "--defined-only", path).splitlines()]
        names = ("dse_ram_", "dse_image", "host_internal")
        self.arrays = {
            row[3]: Window(ctypes.addressof(ctypes.c_char.in_dll(self.loaded, row[3])), int(row[1], 16))
            for row in rows
            if row[-1].startswith(names)
        }
        self._base = min(each.start for each in self.arrays.values())
        self.memory = Memory(max(each.end for each in self.arrays.values()) - self._base)
        self.memory.data = _bytes_at(self._base, len(self.memory.data))
        self.memory.states[:] = ByteState.VALID
        for name in self.arrays:
            if name.startswith("dse_ram_"):
                self.array(name)[:] = 0xA5  # RAM does not start as zeros
        self._connect()

    def array(self, name):
        return _bytes_at(*self.arrays[name])

    def self_test(self):
        """Gives the log."""
        lines = []
        self.loaded.dse_self_test(ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda line: lines.append(line.decode())))
        if self._errors:
            raise self._errors[0]
        return "".join(lines)

    def run_job(self, accelerator, stream, word_count, regions):
        """As Arm's driver starts one. `stream` and `regions` are the addresses that the runtime gives it."""
        windows, is_in_sram = {}, {}
        for region, given in ((COMMAND_STREAM, stream), *enumerate(regions)):
            address = self.loaded.ethosu_address_remap(given, region)
            is_in_sram[region] = self.loaded.ethosu_config_select(address, region) < 2
            if given is not None:
                windows[region] = self._window(address, is_in_sram[region], region)
        words = np.frombuffer(self.memory.data[windows.pop(COMMAND_STREAM).span], "<u4", word_count).copy()
        execution, internal = family_of(accelerator).execution, self.arrays["host_internal"]
        factory = self._factories.setdefault(accelerator, execution.new_factory())
        internal = Window(internal.start - self._base, execution.internal_bytes)
        npu = factory(accelerator, self.memory, windows, internal, observers=self.observers)
        self.faults += npu.run(execution.decode_commands(words))
        undefined = self.memory.states == ByteState.UNUSED_LANE
        self.memory.data[undefined] = np.random.default_rng(self._all_cycles).integers(256, size=undefined.sum())
        self.memory.states[:] = ByteState.VALID
        if not npu.reached_stop:
            raise NpuError
        cycles = self.job_cycles(words, is_in_sram)
        self._active_cycles += cycles
        self._all_cycles += cycles + self.driver_cycles

    def job_cycles(self, words, is_in_sram):
        if self.hardware is None:
            return 0
        key = (words.tobytes(), *is_in_sram.values())
        if key not in self._cycles:
            outside = {at: max(self.hardware.memory_index(at), 1) for at in is_in_sram if not is_in_sram[at]}
            placements = tuple((dict.fromkeys(is_in_sram, 0) | outside).items())
            self._cycles[key] = replay([words], replace(self.hardware, placements=placements)).cycles
        return self._cycles[key]

    def _window(self, address, is_in_sram, region):
        """To the end of the array. The NPU reaches a memory only through its own port."""
        for name, array in self.arrays.items():
            if array.start <= address < array.end and not address % 16 and is_in_sram == (name == "dse_ram_sram"):
                return Window(address - self._base, array.end - address)
        raise NpuError(f"region {region} has a wrong address or port")

    def _connect(self):
        library, number, address = self.loaded, ctypes.c_int, ctypes.c_size_t
        library.ethosu_address_remap = _with_absent(library.ethosu_address_remap)
        library.ethosu_config_select.argtypes = (ctypes.c_uint64, number)
        library.host_file.restype = library.host_arena.restype = address
        self._callbacks = (
            ctypes.CFUNCTYPE(number)(self._guarded(self._start)),
            ctypes.CFUNCTYPE(address, number, number, number)(self._guarded(self._tensor_address)),
            ctypes.CFUNCTYPE(number, number)(self._guarded(lambda model: self._models[model].invoke())),
            ctypes.CFUNCTYPE(ctypes.c_uint32, number)(lambda at: (self._active_cycles, self._all_cycles)[at] % 2**32),
        )
        library.host_connect(*self._callbacks)

    def _guarded(self, function):
        """An exception cannot pass through C."""

        def call(*arguments):
            try:
                return function(*arguments) or 0
            except (NpuError, InputError) as error:
                self.faults.append(error)
            except Exception as error:
                self._errors.append(error)
            return 1

        return call

    def _start(self):
        self._models = []
        for number in range(self.loaded.host_models()):
            file, arena = self.loaded.host_file(number), self.loaded.host_arena(number)
            end = next(each.end for each in self.arrays.values() if each.start <= file < each.end)
            self._models.append(
                _HostModel(self, Window(file, end - file), Window(arena, self.loaded.host_size(number)))
            )
        self.after_start()

    def _tensor_address(self, number, is_output, index):
        model = self._models[number]
        return model.addresses[0, (model.model.main.outputs if is_output else model.model.main.inputs)[index]]


class _HostModel(Interpreter):
    """Keeps planned tensors in the firmware's arena."""

    def __init__(self, board, file, arena):
        self._data = _bytes_at(*file).tobytes()
        super().__init__(read_tflite(self._data))
        self._board, self._file, self._arena = board, file, arena
        self._islands = {(each.subgraph, each.index): each for each in npu_operators(self.model)}
        self.addresses = {
            (number, index): arena.start + offset
            for number, offsets in enumerate(arena_plan(self.model))
            for index, offset in enumerate(offsets)
            if offset != UNPLANNED
        }
        for place, address in self.addresses.items():
            if address + self._tensor(place).size_bytes > arena.end:
                raise NpuError("the arena is too small")
            if self._tensor(place).is_variable:
                self._write(place, initial_value(self._tensor(place)))

    def invoke(self):
        self.run([self._read((0, index), "the caller") for index in self.model.main.inputs])

    def _is_whole(self, place):
        return False

    def _read(self, place, reader):
        tensor = self._tensor(place)
        if place not in self.addresses or tensor.type.dtype is None:
            return super()._read(place, reader)
        return _bytes_at(self.addresses[place], tensor.size_bytes).copy().view(tensor.type.dtype).reshape(tensor.shape)

    def _write(self, place, values):
        super()._write(place, values)
        if place in self.addresses:
            _bytes_at(self.addresses[place], values.nbytes)[:] = np.frombuffer(values.tobytes(), np.uint8)

    def _run_operator(self, place, operator):
        if (island := self._islands.get(place)) is None:
            super()._run_operator(place, operator)
            return
        number, payload = place[0], self._tensor((place[0], operator.inputs[0])).data
        stream = self._constant_address(payload) + payload.rindex(island.words.tobytes())
        regions = [
            self._constant_address(data) if data else self.addresses.get((number, index)) if region in (1, 2) else None
            for region, index in enumerate(island.regions)
            for data in [self._tensor((number, index)).data if not region or region in island.banks else None]
        ]
        self._board.run_job(island.accelerator, stream, len(island.words), regions)
        self._board.loaded.dse_job_ended(int(number == 0))

    def _constant_address(self, data):
        return self._file.start + self._data.index(len(data).to_bytes(4, "little") + data) + 4


def _bytes_at(address, size_bytes):
    return np.frombuffer((ctypes.c_uint8 * size_bytes).from_address(address), np.uint8)


def _with_absent(remap):
    remap.argtypes, remap.restype = (ctypes.c_uint64, ctypes.c_int), ctypes.c_uint64
    return lambda address, region: remap(address or 0, region)
