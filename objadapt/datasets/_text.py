"""From a file's bytes to UTF-8 with Unix line ends, however it was compressed and saved."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator

from objadapt.datasets import _limits

_MARKS = (  # UTF-32's first, since they start like UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    b"PAR1\x15": "a Parquet file; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it first",
    **{b"BZh%d1AY" % level: "compressed with bzip2; unpack it first" for level in range(1, 10)},
}
# Windows-1252, with Latin-1 for the five bytes that it leaves out.
_WINDOWS = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_CHUNK = 1 << 20


def as_text(source: str, data: bytes) -> bytes:
    """Return a file's content as UTF-8 without NULs, in lines of bounded length."""
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(source, data)
    for start, what in _NOT_TEXT.items():
        if data.startswith(start):
            raise ValueError(f"{source} is {what}")
    data = _as_utf8(source, data).removesuffix(b"\x1a")  # DOS's end of file
    if b"\0" in data:
        raise ValueError(f"{source} holds NUL bytes, so it is damaged or not text; save it again")
    if b"\r" in data:
        # The first is what Python's csv module writes on Windows when it is used carelessly.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data or data.isspace():
        raise ValueError(f"{source} is empty")
    _check_lines(source, data)
    return data


def line_at(text: bytes, offset: int) -> int:
    """Return the number of the line that holds `text[offset]`."""
    return text.count(b"\n", 0, offset) + 1


def _gunzip(source: str, data: bytes) -> bytes:
    by_ratio = min(_limits.MAX_EXPANSION_RATIO * len(data), _limits.MAX_EXPANDED_BYTES)
    limit = max(_limits.FREE_EXPANDED_BYTES, by_ratio)
    # A large file is measured before it is kept. The trailer has the size, unless it lies.
    claimed = int.from_bytes(data[-4:], "little")
    room = claimed if claimed <= _limits.FREE_EXPANDED_BYTES else 0
    kept, size = io.BytesIO(), 0
    for chunk in _expand(source, data):
        size += len(chunk)
        if size > limit:
            raise ValueError(
                f"{source} expands past the limit of {limit >> 20} MiB; "
                "if you trust it, unpack it first"
            )
        if size <= room:
            kept.write(chunk)
    if kept.tell() < size:
        kept.seek(0)
        kept.writelines(_expand(source, data))
    return kept.getvalue()


def _expand(source: str, data: bytes) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(
            f"{source} is a cut-off or damaged gzip file ({error}); copy it again"
        ) from None


def _as_utf8(source: str, data: bytes) -> bytes:
    if encoding := _wide_encoding(data):
        try:
            return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            raise ValueError(
                f"{source} starts like {encoding.upper()} text but is cut off or damaged; "
                "save it again as UTF-8"
            ) from None
    if data.isascii():
        return data
    data = data.replace(codecs.BOM_UTF8, b"")  # joined files have one at each seam
    try:
        data.decode()
    except UnicodeError:
        return codecs.charmap_decode(data, "strict", _WINDOWS)[0].encode()  # type: ignore[arg-type]
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero half of each ASCII character.
    even, odd = data[0:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > max(min(len(data), 4096) // 8, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _check_lines(source: str, text: bytes) -> None:
    start = 0
    while len(text) - start > _limits.MAX_LINE_BYTES:
        end = text.rfind(b"\n", start, start + _limits.MAX_LINE_BYTES + 1)
        if end < 0:
            raise ValueError(
                f"{source}, line {line_at(text, start)}: the line is longer than the limit of "
                f"{_limits.MAX_LINE_BYTES >> 20} MiB; check the file's line ends, or remove columns"
            )
        start = end + 1
