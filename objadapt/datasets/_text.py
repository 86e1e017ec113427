"""From a file's bytes to UTF-8 with Unix line ends, however it was compressed and saved."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from objadapt.datasets import _limits

_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Windows-1252, with Latin-1 for the five bytes that it leaves out.
_WINDOWS = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_CONTROL = re.compile(rb"[\0-\x08]")
_CHUNK = 1 << 20  # asking for the whole limit at once would reserve as much for a tiny file


def as_text(source: str, data: bytes, encoding: str | None = None) -> bytes:
    """Return a file's content as UTF-8 without NULs, in lines of bounded length."""
    data = _unpacked(source, data)
    data = _decoded(source, data, encoding) if encoding else _as_utf8(source, data)
    data = data.removesuffix(b"\x1a")  # DOS's end of file
    if b"\0" in data:
        raise ValueError(f"{source} holds NUL bytes, so it is damaged or not text; save it again")
    if b"\r" in data:
        # The first is what Python's csv module writes on Windows when it is used carelessly.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data or data.isspace():
        raise ValueError(f"{source} is empty")
    for start, _ in long_lines(data, _limits.MAX_LINE_BYTES):
        raise ValueError(
            f"{source}, line {line_at(data, start)}: the line is longer than the limit of "
            f"{_limits.MAX_LINE_BYTES >> 20} MiB; check the file's line ends, or remove columns"
        )
    return data


def unpacked_name(name: str) -> Path:
    """Return a file's name without the suffix that compression adds."""
    return Path(re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", name))


def line_at(text: bytes, offset: int) -> int:
    """Return the number of the line that holds `text[offset]`."""
    return text.count(b"\n", 0, offset) + 1


def long_lines(text: bytes, length: int) -> Iterator[tuple[int, int]]:
    """Yield where each line of more than `length` bytes starts and stops."""
    start = 0
    while len(text) - start > length:
        stop = text.rfind(b"\n", start, start + length + 1) + 1
        if not stop:
            stop = text.find(b"\n", start) + 1 or len(text)
            yield start, stop
        start = stop


def _unpacked(source: str, data: bytes) -> bytes:
    from xopen import xopen

    slow = data.startswith(b"BZh")
    limit = _limits.expansion_limit(len(data), slow=slow)
    packed, content = io.BytesIO(data), io.BytesIO()
    try:
        with xopen(packed, "rb", threads=0) as file:
            if file is packed:
                return data
            while content.tell() <= limit and (chunk := file.read(_CHUNK)):
                content.write(chunk)
    except MemoryError:
        raise
    except Exception as error:  # each format's library has error classes of its own
        raise ValueError(
            f"{source} is a cut-off or damaged gzip, bzip2, xz or Zstandard file ({error}); "
            "copy it again"
        ) from None
    _limits.check_expansion(source, content.tell(), len(data), slow=slow)
    return content.getvalue()


def _decoded(source: str, data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode().replace(codecs.BOM_UTF8, b"")
    except (UnicodeError, LookupError) as error:
        line = line_at(data, getattr(error, "start", 0))
        raise ValueError(
            f"{source}, line {line}: the text is not {encoding}; give another encoding (--encoding)"
        ) from None


def _as_utf8(source: str, data: bytes) -> bytes:
    if data.isascii() and not _CONTROL.search(data, 0, 4096):
        return data  # chardet would add a third to the time of an ARFF file
    from chardet import detect

    allowed = ("ascii", "utf-8", "utf-8-sig", "cp1252", *_WIDE)
    found = detect(data, max_bytes=len(data), include_encodings=allowed, compat_names=False)
    encoding, kind = found["encoding"] or "cp1252", found["mime_type"]
    if not found["encoding"] and kind != "application/octet-stream":
        raise ValueError(f"{source} is {kind}; save a workbook as .xlsx or CSV, unpack an archive")
    try:
        if encoding in _WIDE:
            data = data.decode(encoding).encode()
        data = data.replace(codecs.BOM_UTF8, b"")  # joined files have one at each seam
        if encoding == "cp1252":
            return codecs.charmap_decode(data, "strict", _WINDOWS)[0].encode()  # type: ignore[arg-type]
        data[data.rfind(b"\n") + 1 :].decode()  # chardet allows half a character at the end
    except UnicodeError:
        raise ValueError(
            f"{source} starts like {encoding.upper()} text but is cut off or damaged; "
            "save it again as UTF-8, or give its encoding= (--encoding)"
        ) from None
    return data
