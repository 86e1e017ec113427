"""The compiled kernels. Private: `objadapt.kernels` is their public face."""

from importlib.util import find_spec

if find_spec(f"{__name__}.duels.rank_one") is None:
    raise ImportError(
        f"objadapt was imported from a source folder that has not been compiled ({__path__[0]}). "
        "Run `make build` or `pip install -e .` in the checkout, or start Python in another "
        "folder to use an installed copy."
    )
