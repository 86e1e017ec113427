import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def distributed():
    """The module, where it can start a cluster."""
    if sys.platform == "win32" and "WINEPREFIX" in os.environ:
        pytest.skip("Dask's scheduler never starts under Wine: it waits for a coarse clock to tick")
    return pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, with multilabel/ and multitask/ inside."""
    folder = os.environ.get("OBJADAPT_DATA")
    if not folder:
        pytest.skip("OBJADAPT_DATA is not set")
    return Path(folder)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of the ids: a gzip's time stamp would differ between parallel workers."""
    return argname if isinstance(val, bytes) else None
