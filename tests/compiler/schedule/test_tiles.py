from dataclasses import replace

import numpy as np
import pytest

from compiler.npu.u55_u65.scheduling import U55Npu
from compiler.schedule.records import COLUMNS
from compiler.schedule.tiling import TileCutter, Tiling
from compiler.support.errors import InputError
from dse.zoo.catalogue import build_zoo_model
from tests.support.exact import assert_bit_exact
from tests.support.schedules import compiled


@pytest.fixture(scope="module")
def resnet():
    return build_zoo_model("resnet8", {})


def halved(tiling):
    """Each tile that is wide enough, as a left and a right one."""
    tiles = tiling.tiles
    wide = tiles.shapes[:, COLUMNS] >= 4
    rows = np.repeat(np.arange(len(tiles)), 1 + wide)
    start, end = tiles.start[rows], tiles.end[rows]
    right = np.flatnonzero(np.diff(rows, prepend=-1) == 0)
    start[right, COLUMNS] = end[right - 1, COLUMNS] = end[right, COLUMNS] // 2 - 1
    halves = replace(tiles[rows], start=start, end=end)
    return Tiling.of(halves, tiling.streams[rows], tiling.drafts, np.bincount(tiling.rows[rows]))


@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u65-512"])
def test_tiles_of_columns_give_the_same_values(resnet, monkeypatch, accelerator):
    whole = TileCutter.tiling
    monkeypatch.setattr(TileCutter, "tiling", lambda *arguments: halved(whole(*arguments)))
    # A layer map knows only tiles that span all columns, so the outputs alone are compared.
    monkeypatch.setattr("compiler.frontends.tflite.packaging.layer_map_metadata", lambda *_: ())
    compilation = compiled(resnet, accelerator, steps=2)
    for step, schedule in enumerate(compilation.schedules):
        assert schedule.operations.tiles.start[:, COLUMNS].any()
        assert_bit_exact(compilation.export(step), resnet)


@pytest.mark.parametrize(("largest", "asked", "expected"), [(7, None, 7), (7, 5, 5), (3, 0, 0)])
def test_the_family_and_the_options_both_cap_block_dependencies(resnet, monkeypatch, largest, asked, expected):
    monkeypatch.setattr(U55Npu, "largest_block_dependency", largest)
    (schedule,) = compiled(resnet, steps=1, max_block_dependency=asked).schedules
    assert schedule.operations.dependencies.max() == expected


def test_a_block_dependency_beyond_the_npu_is_refused(resnet):
    with pytest.raises(InputError, match="from 0 to 3, not 4"):
        compiled(resnet, max_block_dependency=4)
