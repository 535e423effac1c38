"""The readers of .pte and raw .npz files: limits, damage, and what the runtime would get wrong."""

import io
import struct
import zipfile

import numpy as np
import pytest

from compiler.formats.executorch import reader
from compiler.formats.executorch.reader import read_pte
from compiler.formats.flatbuffer import Flatbuffer
from compiler.formats.raw import npz
from compiler.formats.raw.blocks import read_blocks
from compiler.frontends.executorch.delegates import compiled_delegates, tosa_delegates
from compiler.pipeline.deployed import open_deployed
from compiler.support.errors import InputError
from tests.support.damage import damaged_copies
from tests.support.shared import shared_path


def exported(name):
    return shared_path(f"models/executorch/{name}.pte").read_bytes()


def raw_arrays():
    [program] = compiled_delegates(read_pte(exported("residual_16x8_u55")))
    arrays = {"cmd_data": program.payload, "weight_data": program.constants, "weight_region": 0, "scratch_region": 1}
    arrays |= {"scratch_shape": [program.scratch_bytes], "scratch_fast_shape": [0]}
    for role, [(tensor, offset, _)] in (("input", program.inputs), ("output", program.outputs)):
        columns = {"shape": tensor.shape, "elem_size": 2, "offset": offset, "region": 1}
        arrays |= {f"{role}_{name}": [value] for name, value in columns.items()}
    return arrays


def archive_of(arrays, save=np.savez):
    save(file := io.BytesIO(), **arrays)
    return file.getvalue()


def refusals(copies, use):
    count = 0
    for copy in copies:
        try:
            use(copy)
        except InputError:
            count += 1
    return count


@pytest.mark.parametrize(
    ("name", "planned_bytes", "calls"), [("mobilenet_v3_se_u55_nhwc_int8", 27664, 1), ("audio_conv1d_u55", 255232, 9)]
)
def test_a_delegate_is_found_in_a_segment_and_inline(name, planned_bytes, calls):
    method = read_pte(exported(name))
    assert (method.planned_bytes, len(method.calls)) == (planned_bytes, calls)
    assert all(program.payload.startswith(b"COP1") for program in compiled_delegates(method))


def test_a_damaged_pte_is_read_or_refused():
    assert (
        30
        < refusals(damaged_copies(exported("residual_16x8_u55"), 500), lambda c: open_deployed(c, ".pte").needs)
        < 500
    )
    source = exported("cpu_between_u55_uncompiled")
    copies = (head + source[2800:] for head in damaged_copies(source[:2800], 200))
    assert 30 < refusals(copies, lambda copy: tosa_delegates(read_pte(copy))) < 200


def test_a_damaged_npz_is_read_or_refused():
    """Its checksums stop most damage, so each member is also damaged before it is packed."""
    data = archive_of(raw_arrays(), np.savez_compressed)
    assert 100 < refusals(damaged_copies(data, 300), npz.read_npz) < 300

    def repacked():
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        for seed, name in enumerate(members):
            for copy in damaged_copies(members[name], 20, seed):
                with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
                    for each, content in (members | {name: copy}).items():
                        archive.writestr(each, content)
                yield file.getvalue()

    assert 100 < refusals(repacked(), lambda copy: open_deployed(copy, ".npz").streams) < 280


def test_no_pickle_is_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    assert npz.read_npz(archive_of(raw_arrays() | {"input_quantization": [Trap()]})).inputs
    with pytest.raises(InputError, match="input_shape"):
        npz.read_npz(archive_of(raw_arrays() | {"input_shape": [Trap()]}))
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"input_offset": [1 << 20]}, "outside the"),
        ({"output_region": [4]}, "lies in region 4"),
        ({"input_elem_size": [3]}, "elements of 3 bytes"),
        ({"scratch_shape": [1 << 40]}, "a region of"),
        ({"input_offset": [0, 0]}, "differ on the number of inputs"),
        ({"input_shape": np.ones((200_000, 1), np.int64)}, "the limit is"),
    ],
)
def test_a_wrong_array_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        npz.read_npz(archive_of(raw_arrays() | change, np.savez_compressed))


@pytest.mark.parametrize(("limit", "cause"), [("MAX_DELEGATE_CALLS", "2 delegates"), ("MAX_ARGUMENTS", "arguments")])
def test_a_pte_has_limits(limit, cause, monkeypatch):
    monkeypatch.setattr(reader, limit, 1)
    with pytest.raises(InputError, match=cause):
        read_pte(exported("cpu_between_u55"))


def test_external_weights_are_taken_from_the_named_data():
    blob = read_pte(exported("residual_16x8_u55")).delegate_calls[0].delegate.blob
    program, start, end = read_blocks(blob, {}), blob.index(b"weight_data"), blob.index(b"scratch_size")
    moved = blob[:start] + struct.pack("<16sI?11x", b"weight_data", 64, True) + b"k" * 64 + blob[end:]
    assert read_blocks(moved, {"k" * 64: program.constants}) == program
    with pytest.raises(InputError, match=r"\.ptd"):
        read_blocks(moved, {})


def with_an_argument_less(data):
    [plan] = Flatbuffer(data).root().tables(1)
    call = next(each.table(1) for each in plan.tables(5)[0].tables(2) if each.scalar(0, "B") == 2)
    start, count = call.vector_extent(1)
    return data[: start - 4] + struct.pack("<I", count - 1) + data[start:]


def test_a_call_that_does_not_match_its_delegate_is_a_fault():
    verdict = open_deployed(with_an_argument_less(exported("residual_16x8_u55"))).verify(None, 0)
    assert verdict.failed and "called with 1" in str(verdict)
    with pytest.raises(InputError, match=r"delegate 0: .*called with 1"):
        tosa_delegates(read_pte(with_an_argument_less(exported("cpu_between_u55_uncompiled"))))
