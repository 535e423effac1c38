import os

import pytest
from hypothesis import HealthCheck, settings

# Tests already run in parallel; more threads in BLAS only make them fight.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """No test reads or writes the user's disk cache."""
    os.environ["ETHOSU_DSE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _no_terminal_width(monkeypatch):
    """Where lines wrap must not depend on who runs the tests; a test that cares sets its own width."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(autouse=True, scope="session")
def _no_way_back_to_vela():
    """Else every `size` and `export` would run Vela as well. The tests of that switch it on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dse.runs.with_vela.is_vela_installed", lambda: False)
        yield
