import pytest

from tests.support.sweeps import MadeUp, rows_of, spec_of, swept


@pytest.mark.parametrize("further", [{}, {"bus_share": 0.5}], ids=["strategy is the last axis", "another follows it"])
def test_points_have_the_axes_of_their_designs(further, tmp_path):
    with swept(spec_of(space={"accelerator": "u55-32", **further}), tmp_path, MadeUp()):
        points, designs = (rows_of(tmp_path / name) for name in ("points.csv", "designs.csv"))
    columns = ("design", "accelerator", "sram_budget_bytes", "strategy", *further)
    axes = [sorted([row[column] for column in columns] for row in rows) for rows in (points, designs)]
    assert axes[0] == axes[1] and {row["strategy"] for row in points} == {"Performance"}
