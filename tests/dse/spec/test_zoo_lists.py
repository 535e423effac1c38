import pytest

from compiler.support.errors import InputError
from dse.spec.reader import spec_from_document
from dse.spec.writer import spec_document
from tests.support.sweeps import spec_of


def workloads(**keys):
    return spec_of(workloads=[{"model": "zoo:ds_cnn", **keys}]).workloads


def test_each_combination_is_a_workload_with_a_name_of_its_own():
    found = workloads(name="kws", width=[0.5, 1], input_size={"from": 16, "to": 32, "step": 16}, seed=3, rate="2 Hz")
    assert [each.name for each in found] == ["kws_0.5_16", "kws_0.5_32", "kws_1_16", "kws_1_32"]
    assert (found[1].zoo_parameters, found[3].rate_hz) == ({"width": 0.5, "input_size": 32, "seed": 3}, 2)
    assert [each.name for each in workloads(width=[0.5, 1])] == ["ds_cnn_0.5", "ds_cnn_1"]
    assert [each.name for each in workloads(name="kws", width=[0.5])] == ["kws"]


def test_a_run_stores_the_workloads_one_by_one():
    spec = spec_of(workloads=[{"model": "zoo:ds_cnn", "width": {"from": 0.25, "to": 1, "count": 4}}])
    assert spec_from_document(spec_document(spec), "spec.yaml", {}).workloads == spec.workloads


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"width": [1, 99]}, "width: .*from 0.1 to 8, not '99"),
        ({"width": []}, "width: has no value"),
        ({"input_size": {"from": 8, "to": 64}}, "input_size: a range is"),
        ({"input_size": {"from": 4, "to": 512, "step": 1}, "seed": list(range(100))}, "limit of 256 workloads"),
    ],
)
def test_a_wrong_list_is_refused(keys, said):
    with pytest.raises(InputError, match=f"spec.yaml:1: .*{said}"):
        workloads(**keys)
