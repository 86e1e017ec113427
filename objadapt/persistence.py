"""Save and load estimators and samplers, without pickle.

A file is a fixed prefix, a JSON header, the arrays' bytes, and the SHA-256 of all that.
docs/saving.md describes each part.
"""

import hashlib
import json
import math
import os
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objadapt import __version__
from objadapt._utils import state
from objadapt._utils.atomic import replacing

__all__ = ["load", "save"]

_FORMAT = 1
_MAGIC = b"\x89objadapt\r\n\x1a"  # as in PNG: a transfer in text mode breaks it
_PREFIX = struct.Struct("<12sIQQ")  # magic, format, bytes of the file, bytes of the header
_DIGEST_BYTES = 32
_DTYPE = re.compile(r"\|b1|\|[iu]1|<[iuf][248]|(<U|\|S)[1-9][0-9]{0,8}|<[Mm]8(\[[a-zA-Z]+\])?")


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator or a sampler to one file, which appears whole or not at all.

    Parameters
    ----------
    obj : object
        One of objadapt's estimators (fitted or not), samplers, domains, losses or couplings.
    path : str or path-like
        The file to write. One that is already there is replaced.

    Raises
    ------
    TypeError
        If `obj` is, or holds, a function or an estimator from another library. The message names
        the attribute, and nothing is written.
    """
    _check_path(path, "save(obj, path)")
    if not state.is_storable(obj):
        raise TypeError(
            f"obj must be one of objadapt's own estimators or samplers; got {type(obj).__name__}. "
            "Save a Pipeline, a subclass or any other object with joblib.dump"
        )
    arrays: list[NDArray[Any]] = []
    root = state.encode(obj, arrays)
    described = [_describe(array) for array in arrays]
    contents = {"objadapt": __version__, "arrays": described, "root": root}
    header = json.dumps(contents, allow_nan=False, separators=(",", ":")).encode()
    size = _PREFIX.size + len(header) + sum(array.nbytes for array in arrays) + _DIGEST_BYTES
    digest = hashlib.sha256()
    with replacing(path) as file:
        for part in _parts(_PREFIX.pack(_MAGIC, _FORMAT, size, len(header)) + header, arrays):
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. The file can only build objadapt's own classes and plain data.

    Parameters
    ----------
    path : str or path-like
        A file from `save` or from ``objadapt fit --out``.

    Returns
    -------
    object
        The estimator or sampler as it was saved, its random state included.

    Raises
    ------
    ValueError
        If the file is of another kind, cut off, altered, or from a newer objadapt.
    """
    _check_path(path, "load(path)")
    source = os.path.expanduser(path)
    with open(source, "rb") as file:
        prefix = file.read(_PREFIX.size)
        size, header_size = _read_prefix(source, prefix)
        rest = memoryview(file.read())
    _check_whole(source, prefix, rest, size)
    try:
        return _read_contents(rest[:header_size], rest[header_size:-_DIGEST_BYTES])
    except state.UnknownClassError as error:
        raise ValueError(f"{source} is from a newer objadapt ({error}); upgrade it") from None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"{source} is damaged ({error}); save the model again") from error


def _check_path(path: object, call: str) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or a Path, as in {call}; got {type(path).__name__}")


def _order(array: NDArray[Any]) -> Any:
    # Kept, because BLAS rounds differently for the other order.
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"


def _describe(array: NDArray[Any]) -> dict[str, Any]:
    return {
        "dtype": array.dtype.newbyteorder("<").str,
        "shape": list(array.shape),
        "order": _order(array),
        "writeable": array.flags.writeable,
    }


def _parts(head: bytes, arrays: list[NDArray[Any]]) -> Iterator[Any]:
    yield head
    for array in arrays:
        little_endian = np.asarray(array, array.dtype.newbyteorder("<"))
        yield little_endian.ravel(_order(array)).view(np.uint8)


def _read_prefix(source: str, prefix: bytes) -> tuple[int, int]:
    if not _MAGIC.startswith(prefix[: len(_MAGIC)]):
        hint = "it was altered, or objadapt.save did not write it"
        if prefix.startswith(b"SQLite"):
            hint = "if it is a study, open it with Tuner.open or `objadapt study`"
        elif prefix.startswith(b"\x80"):
            hint = "it looks like a pickle, which objadapt never loads"
        elif prefix.removeprefix(b"\xef\xbb\xbf").isascii():
            hint = "it looks like text; a data file is read by objadapt.datasets.load"
        raise ValueError(f"{source} is not a saved objadapt model: {hint}")
    if len(prefix) < _PREFIX.size:
        raise ValueError(f"{source} is cut off after {len(prefix)} bytes; copy or save it again")
    _, version, size, header_size = _PREFIX.unpack(prefix)
    if version > _FORMAT:
        raise ValueError(
            f"{source} is in format {version}, and objadapt {__version__} reads up to format "
            f"{_FORMAT}; it is from a newer objadapt, so upgrade, or else it was altered"
        )
    return size, header_size


def _check_whole(source: str, prefix: bytes, rest: memoryview, size: int) -> None:
    digest = hashlib.sha256(prefix)
    digest.update(rest[:-_DIGEST_BYTES])
    if digest.digest() == rest[-_DIGEST_BYTES:]:
        return
    found = len(prefix) + len(rest)
    if found < size:
        raise ValueError(
            f"{source} is cut off or altered: it has {found:,} of its {size:,} bytes; "
            "copy or save it again"
        )
    raise ValueError(
        f"{source} was altered or damaged: its checksum does not match; copy or save it again"
    )


def _read_contents(header: memoryview, payload: memoryview) -> Any:
    contents = json.loads(str(header, "ascii"))
    arrays, offset = [], 0
    for described in contents["arrays"]:
        arrays.append(_read_array(payload[offset:], **described))
        offset += arrays[-1].nbytes
    if offset != len(payload):
        raise ValueError("it holds more bytes than its arrays")
    obj = state.decode(contents["root"], arrays)
    if not state.is_storable(obj):
        raise ValueError("it holds no estimator or sampler")
    return obj


def _read_array(
    payload: memoryview, dtype: str, shape: list[int], order: Any, writeable: bool
) -> NDArray[Any]:
    counts = isinstance(shape, list) and all(type(n) is int and n >= 0 for n in shape)
    if not (counts and len(shape) <= 32 and _DTYPE.fullmatch(dtype) and order in ("C", "F")):
        raise ValueError("an array has no valid type or shape")
    kind = np.dtype(dtype)
    raw = payload[: math.prod(shape) * kind.itemsize]
    # NumPy trusts that a bool is 0 or 1 and that a character exists.
    word, largest = {"b": ("u1", 1), "U": ("<u4", 0x10FFFF)}.get(kind.kind, ("", 0))
    if word and np.frombuffer(raw, word).max(initial=0) > largest:
        raise ValueError("an array holds values that its type does not have")
    stored = np.frombuffer(raw, kind).reshape(shape, order=order)
    array = stored.astype(kind.newbyteorder("="), order=order)  # an aligned copy
    array.flags.writeable = bool(writeable)
    return array
