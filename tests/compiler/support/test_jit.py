import math
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from compiler.support.jit import linking
from compiler.support.jit.kernels import jit_entry, jit_inlined, jit_inner

ROOT = Path(__file__).parents[3]
KERNELS = """
import sys
import numpy as np
from compiler.support.jit.kernels import jit_entry
from numbers_baked_in import OFFSET

@jit_entry
def total(values) -> int:
    return values[0] + values[-1] + OFFSET

print(total(np.arange(5)), "numba" in sys.modules)
"""


class Line(NamedTuple):
    slope: float
    ends: tuple


@jit_inlined
def _height(line, x):
    return line.slope * x + line.ends[0]


@jit_inner
def _clipped(line, x):
    return min(_height(line, x), line.ends[1])


@jit_entry
def _draw(rows, table, line, negate) -> int:
    for index in range(len(rows)):
        rows[index].y = _clipped(line, rows[index].x + table[index, 1]) * (-1 if negate else 1)
    return -table.shape[1]


@jit_entry
def _count_steps(stop, step) -> int:
    count = 0
    for _ in range(0, stop, step):
        count += 1
    return count


@jit_entry
def _gamma(x) -> int:
    return int(math.gamma(x) + 0.5)


@pytest.mark.parametrize("dtype", [np.int16, np.int64])
def test_every_kind_of_argument_arrives_as_it_was_given(dtype):
    rows = np.array([(1, 0), (2, 0), (30, 0)], [("x", np.int32), ("y", np.float64)])
    table = np.array([[9, -5, 9, 9], [9, 6, 9, 9], [9, 7, 9, 9]], dtype)
    assert _draw(rows, table, Line(0.5, (np.int64(-1), 10)), True) == -4
    assert rows["y"].tolist() == [3.0, -3.0, -10.0]


def test_what_machine_code_would_misread_is_refused():
    rows, line = np.zeros(2, [("x", np.int32), ("y", np.float64)]), Line(1.0, (0, 1))
    with pytest.raises(TypeError, match="contiguous"):
        _draw(rows, np.zeros((3, 2), np.int64).T, line, False)
    with pytest.raises(TypeError, match="no list"):
        _draw(rows, [[0, 0]], line, False)


def test_an_exception_in_a_kernel_is_not_lost():
    assert _count_steps(10, 3) == 4
    with pytest.raises(RuntimeError, match="_count_steps raised"):
        _count_steps(10, 0)


def test_code_that_needs_numba_still_runs():
    assert _gamma(5.0) == 24


def run_python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(folder / "kept")}
    return subprocess.check_output([sys.executable, "-B", *arguments], cwd=folder, env=environment, text=True).split()


def test_a_later_process_needs_no_numba_unless_the_kept_code_is_stale_or_damaged(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "numbers_baked_in.py").write_text("OFFSET = 10")
    assert run_python(tmp_path, "kernels.py") == ["14", "True"]
    assert run_python(tmp_path, "kernels.py") == ["14", "False"]
    (tmp_path / "numbers_baked_in.py").write_text("OFFSET = 20")
    assert run_python(tmp_path, "kernels.py") == ["24", "True"]
    [kept] = tmp_path.glob("kept/*/*.kernel")
    kept.write_bytes(kept.read_bytes()[:-100])
    assert run_python(tmp_path, "kernels.py") == ["24", "True"]


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "numbers_baked_in.py").write_text("OFFSET = 0")
    (tmp_path / "kept").write_text("a file")
    assert run_python(tmp_path, "kernels.py") == ["4", "True"]


def test_all_of_our_own_kernels_stand_alone():
    code = """
import sys
from compiler.api import compile_steps
from compiler.pipeline.simulate import verify_compiled
from dse.zoo.catalogue import build_zoo_model
assert not verify_compiled(compile_steps(build_zoo_model("ds_cnn", {}), "ethos-u55-128")[-1].to_tflite()).failed
print("numba" in sys.modules)
"""
    outputs = [subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) for _ in range(2)]
    assert outputs[1].split() == ["False"]


def test_missing_kernels_are_compiled_ahead_by_another_process(tmp_path):
    (tmp_path / "own_kernels.py").write_text(KERNELS.rpartition("print")[0])
    (tmp_path / "numbers_baked_in.py").write_text("OFFSET = 1")
    (tmp_path / "list.json").write_text('[{"kernel": "own_kernels:total", "arguments": [{"array": "<i8", "axes": 1}]}]')
    script = """
import sys, pathlib, numpy, own_kernels
from compiler.support.jit import ahead
ahead.available_cores = lambda: 2
ahead.compile_at_once(pathlib.Path("list.json").resolve())
[helper] = ahead._helpers
helper.wait()
print(own_kernels.total(numpy.arange(5, dtype="<i8")), "numba" in sys.modules)
"""
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stdout, "1 to go" in done.stderr) == ("5 False\n", True), done.stderr


def test_numba_still_serves_its_other_users_in_the_process(tmp_path):
    (tmp_path / "numbers_baked_in.py").write_text("OFFSET = 0")
    theirs = "import numba; print(numba.njit(lambda count: max(np.arange(count)[1:].sum(), 1))(4))"
    (tmp_path / "kernels.py").write_text(KERNELS.replace("values[-1]", "max(values[-1], 1)") + theirs)
    assert run_python(tmp_path, "kernels.py") == ["4", "True", "6"]


LINKED = """
import sys
import numpy as np
from compiler.support.jit import loading
from compiler.support.jit.kernels import jit_entry

TABLE = np.arange(40) ** 2

@jit_entry
def fill(values, count) -> int:
    for index in range(count):
        values[index] = 0
    values[1] = np.log(values[-1]) * 0.3 + TABLE[count]
    return 7

if sys.argv[1] == "llvm":
    loading.linked_address = lambda *_: None
print(fill(values := np.full(40, 5.0), 30), values.sum(), "llvmlite.binding" in sys.modules)
"""


def test_our_loader_and_llvms_agree_on_constants_tables_and_calls_of_the_c_library(tmp_path):
    (tmp_path / "kernels.py").write_text(LINKED)
    first, ours, llvms = (run_python(tmp_path, "kernels.py", loader) for loader in ("ours", "ours", "llvm"))
    assert first[:2] == ours[:2] == llvms[:2]
    assert (first[0], float(first[1])) == ("7", pytest.approx(950 + 0.3 * np.log(5)))
    assert (ours[2], llvms[2]) == (str(not linking.linux_host()), "True")
    [kept] = tmp_path.glob("kept/*/*.kernel")
    assert linking.linked_address(kept.read_bytes()[32:].replace(b"log\0", b"zzz\0"), "kernel") is None
