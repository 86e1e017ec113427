"""The files that a pattern such as ``runs/{id}/*.png`` gives each run."""

import glob
import os
import re
import string
from pathlib import Path

MAX_FILES = 50  # of one run
_WILDCARD = re.compile(r"(\*\*/|\*+|\?|\[.+?\])")


class RunFiles:
    """A pattern with ``{id}`` and wildcards, relative to the folder in which it was given."""

    def __init__(self, pattern: str | os.PathLike[str]) -> None:
        self.pattern = pattern = os.fspath(pattern)
        try:
            fields = {field for _, field, _, _ in string.Formatter().parse(pattern)} - {None}
            is_valid = fields == {"id"} and pattern.format(id=0)
        except (ValueError, LookupError):
            is_valid = False
        if not is_valid:
            example = "runs/{id}/*.png"
            raise ValueError(f"show (--show) must hold {{id}}, as in {example!r}; got {pattern!r}")
        self._template = re.sub("(?<=.)/+", "/", os.path.expanduser(pattern).replace(os.sep, "/"))
        self.folder = Path.cwd()  # a notebook may move on to another

    def of(self, arm: int) -> dict[str, str]:
        """Return a run's paths in natural order, by what the wildcards stand for."""
        spelt = self._template.format(id=arm)
        if (self.folder / spelt).exists():  # even if its name has brackets
            return {"": spelt}
        own, found = self._with_id(arm), {}
        for path in glob.iglob(spelt, root_dir=self.folder, recursive=True):
            match = own.fullmatch(path.replace(os.sep, "/"))
            if match and (self.folder / path).is_file():
                found["\0".join(match.groups())] = path
        return {name: found[name] for name in sorted(found, key=_natural)[:MAX_FILES]}

    def _with_id(self, arm: int) -> re.Pattern[str]:
        """Find the id in a path, so that ``{id}*.png`` does not give run 1 the file 10.png."""
        parts: list[str] = []
        for text, field, spec, _ in string.Formatter().parse(self._template):
            pieces = _WILDCARD.split(text)
            if parts and len(pieces) > 1 and not pieces[0]:
                parts.append(r"(?!\d)")
            parts += [_wild(p) if i % 2 else re.escape(p) for i, p in enumerate(pieces)]
            if field is not None:
                parts.append(r"(?<!\d)" * (len(pieces) > 1 and not pieces[-1]))
                parts.append(re.escape(format(arm, spec or "")))
        return re.compile("".join(parts), re.DOTALL | re.IGNORECASE)


def _wild(piece: str) -> str:
    return "(.*)" if piece.startswith("**") else "([^/]*)" if piece[0] == "*" else "([^/])"


def _natural(name: str) -> list[tuple[int, str]]:
    """Return a key that puts 2 before 10."""
    parts = re.split("([0-9]+)", name)
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if i % 2 else (0, part)
        for i, part in enumerate(parts)
    ]
