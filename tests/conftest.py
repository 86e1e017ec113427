import os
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
def data_dir():
    """The folder of real data sets, with multilabel/ and multitask/ inside."""
    folder = os.environ.get("OBJADAPT_DATA")
    if not folder:
        pytest.skip("OBJADAPT_DATA is not set")
    return Path(folder)
