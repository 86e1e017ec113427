"""Progress bars on standard error."""

from typing import Any, Self


class _Silent:
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    def update(self, n: int = 1) -> None:
        return None


def progress_bar(total: int | None, label: str, verbose: bool | int, *, unit: str = "it") -> Any:
    """Return a context manager with ``update(n=1)`` that draws a bar if `verbose`."""
    if not verbose:
        return _Silent()  # tqdm starts a thread and takes a lock even when it is disabled
    from tqdm.auto import tqdm

    return tqdm(total=total, desc=label, unit=unit, leave=False)
