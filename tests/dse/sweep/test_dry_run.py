from dse.sweep.render.dry_run import print_dry_run
from tests.support.sweeps import spec_of


def test_a_large_space_is_described_by_more_than_its_first_corner(capsys):
    rates = {"from": "1 GB/s", "to": "2 GB/s", "count": 6000}
    print_dry_run(spec_of(space={"accelerator": ["u55-32", "u65-256"], "dram_bandwidth": rates}))
    out, err = capsys.readouterr()
    assert "system: Ethos_U55_High_End_Embedded, Ethos_U65_Client_Server" in out
    assert "no design uses dram" not in err
