"""The runs' files, and how a browser can show them."""

import hmac
import os
import re
import time
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, PlainTextResponse, Response

from objadapt.adaptation.study import RunFiles

_SETTLE = 0.5  # seconds: a file that changed more lately may be half written
_MAX_TEXT = 200_000  # bytes
# Even in a tab of its own, a file can run no script and fetch nothing.
_INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"

# Not `mimetypes`: its answers differ between machines, and include what no browser can show.
_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    **{f".{name}": f"audio/{name}" for name in ("wav", "ogg", "flac", "aac")},
    **{f".{name}": f"video/{name}" for name in ("mp4", "webm")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".opus": "audio/ogg",
    ".m4v": "video/mp4",
    ".mov": "video/mp4",
    ".ogv": "video/ogg",
}


class RunFile(NamedTuple):
    """One file of a run."""

    path: Path

    @property
    def media_type(self) -> str | None:
        """The type of an image, a sound or a video. Any other file may be a text."""
        return _TYPES.get(self.path.suffix.lower())

    def text(self) -> str | None:
        """Return the start of the file as text, or None if it is none."""
        from chardet import detect

        with self.path.open("rb") as file:
            data = file.read(_MAX_TEXT + 1)
        allowed = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
        if not (encoding := detect(data, include_encodings=allowed)["encoding"]):
            return None
        rest = f"\n[cut off after {_MAX_TEXT:,} bytes]" if len(data) > _MAX_TEXT else ""
        return data[:_MAX_TEXT].decode(encoding, "replace") + rest

    def described(self) -> dict[str, str]:
        """Return what a page needs to show the file. Its name could tell the run, so is hidden."""
        suffix = self.path.suffix.lower()
        suffix = suffix if re.fullmatch(r"\.[a-z][a-z0-9]{0,11}", suffix) else "nameless"
        if self.media_type:
            return {"kind": self.media_type.partition("/")[0], "suffix": suffix}
        try:
            if self.text() is not None:
                return {"kind": "text", "suffix": suffix}
        except OSError as error:
            return {"kind": "other", "problem": f"This file cannot be read: {error.strerror}."}
        advice = "Save it as PNG, JPEG, SVG, WAV, MP3, MP4, WebM or text."
        return {"kind": "other", "problem": f"A browser cannot show this {suffix} file. {advice}"}

    def response(self) -> Response:
        """Return the file, or the range of it that is asked for."""
        headers = {"content-security-policy": _INERT}
        if not self.media_type:
            return PlainTextResponse(self.text() or "", headers=headers)
        # The true date would tell which run is the newer.
        headers |= {"last-modified": "Thu, 01 Jan 1970 00:00:00 GMT"}
        return FileResponse(self.path, headers=headers, media_type=self.media_type)


class Gallery:
    """The files of a study's runs, under names that tell nothing without `secret`."""

    def __init__(self, files: RunFiles, secret: str) -> None:
        self._files, self._secret = files, secret.encode()
        self._ready: set[int] = set()

    def of(self, arm: int) -> dict[str, RunFile]:
        """Return a run's files, by what the pattern's wildcards stand for."""
        paths = {name: self._files.folder / path for name, path in self._files.of(arm).items()}
        found = {name: RunFile(path) for name, path in paths.items() if path.is_file()}
        if not found:
            self._ready.discard(arm)
        return found

    def ready(self, arm: int) -> bool:
        """Tell whether a run has files, and they have stopped changing."""
        if arm not in self._ready:
            try:
                changed = [file.path.stat().st_mtime for file in self.of(arm).values()]
            except FileNotFoundError:  # a draft was renamed just now
                return False
            if changed and all(abs(time.time() - moment) > _SETTLE for moment in changed):
                self._ready.add(arm)
        return arm in self._ready

    def paired(self, left: int, right: int) -> list[tuple[RunFile | None, RunFile | None]]:
        """Match two runs' files by name, and those that are left over by type and order."""
        a, b = self.of(left), self.of(right)
        pairs: list[tuple[RunFile | None, RunFile | None]]
        pairs = [(a.pop(name), b.pop(name)) for name in list(a) if name in b]
        for suffix in sorted({file.path.suffix for file in (*a.values(), *b.values())}):
            ours, theirs = ([f for f in x.values() if f.path.suffix == suffix] for x in (a, b))
            pairs += zip_longest(ours, theirs)
        return pairs

    def alias(self, file: RunFile, occasion: str) -> str:
        """Return a name for a file, which is another on each occasion."""
        return hmac.digest(self._secret, os.fsencode(f"{occasion}/{file.path}"), "sha256").hex()[
            :24
        ]

    def response(self, arms: list[int], occasion: str, alias: str) -> Response:
        """Return the file of these runs that has the alias. No path ever comes from a request."""
        for file in (file for arm in arms for file in self.of(arm).values()):
            if self.alias(file, occasion) == alias:
                return file.response()
        raise HTTPException(404, "there is no such file")
