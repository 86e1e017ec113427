import pytest

from objadapt import datasets


@pytest.fixture
def read(tmp_path):
    """Write `content` to a file called `name`, and load that."""

    def write_and_load(name, content, targets=-1, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return datasets.load(path, targets, **options)

    return write_and_load
