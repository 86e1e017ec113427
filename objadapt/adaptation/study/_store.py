"""A study's log of events in one SQLite file.

Each transaction has a connection of its own. That costs far less than the commit, and leaves
nothing open to be closed, shared between threads or inherited by a fork. The journal is SQLite's
default one and not WAL, so that a study at rest is always a single file.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from objadapt.adaptation.study._log import Event

APPLICATION_ID = int.from_bytes(b"OAst")
FORMAT = 1
PATIENCE = 120.0  # seconds to wait for another process's lock

_SCHEMA = """CREATE TABLE events (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
)"""


class Transaction:
    """One locked view of the log."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.last_row: tuple[Any, ...] | None = None  # of those appended

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Run a statement. The waiting for locks happens here, where Ctrl-C can end it."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise

    def append(self, events: Sequence[Event]) -> None:
        """Add events, which count only once the transaction has ended."""
        now = datetime.now(UTC).isoformat()
        for kind, data in events:
            row = (now, kind, json.dumps(data, allow_nan=False))
            self.run("INSERT INTO events (time, kind, data) VALUES (?, ?, ?)", *row)
            self.last_row = (*self.run("SELECT last_insert_rowid()")[0], *row)


class Store:
    """The file of one study. Row 1 describes the study, and each later row is an event."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"path must be a string or a Path; got {path!r}")
        self.path = Path(os.path.expanduser(os.fsdecode(path))).absolute()
        self._last_row: tuple[Any, ...] | None = None  # read again each time, to notice a swap

    def create(self, events: Sequence[Event]) -> bool:
        """Begin the log with `events` if the file is missing or empty, and say whether it was."""
        if self._holds_data():
            with self._connect("BEGIN") as transaction:
                # Reading rolls back the work of a creator who was killed, which empties the file.
                if transaction.run("PRAGMA page_count") != [(0,)] or self._holds_data():
                    return False
        with self._connect("BEGIN IMMEDIATE", create=True) as transaction:
            if self._holds_data():  # another process came first
                return False
            transaction.run(f"PRAGMA application_id = {APPLICATION_ID}")
            transaction.run(f"PRAGMA user_version = {FORMAT}")
            transaction.run(_SCHEMA)
            transaction.append(events)
            transaction.run("COMMIT")
        return True

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        """Lock the log, and commit what was appended unless the block raises."""
        with self._connect("BEGIN IMMEDIATE" if write else "BEGIN") as transaction:
            self._check_format(transaction)
            yield transaction
            transaction.run("COMMIT")
            self._last_row = transaction.last_row or self._last_row

    def read(self, transaction: Transaction, n_known: int) -> list[Event]:
        """Return the rows after the first `n_known`."""
        query = "SELECT id, time, kind, data FROM events WHERE id >= ? ORDER BY id"
        first = min(n_known + 1, self._last_row[0]) if self._last_row else 1
        rows = transaction.run(query, first)
        if self._last_row and self._last_row not in rows:
            raise ValueError(f"{self.path} has been replaced while in use; open the study again")
        if not rows or [row[0] for row in rows] != list(range(first, first + len(rows))):
            raise self.damaged("events are missing")
        self._last_row = rows[-1]
        try:
            return [(kind, json.loads(data)) for at, _, kind, data in rows if at > n_known]
        except (TypeError, ValueError, RecursionError):
            raise self.damaged("an event is not JSON") from None

    def damaged(self, cause: object) -> ValueError:
        """Return the error for a log that makes no sense."""
        return ValueError(f"the study {self.path} is damaged ({cause}); restore it from a copy")

    def _holds_data(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def _check_format(self, transaction: Transaction) -> None:
        if transaction.run("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise self._no_study()
        [(version,)] = transaction.run("PRAGMA user_version")
        if version > FORMAT:
            raise ValueError(
                f"the study {self.path} has the newer format {version}, and this objadapt reads "
                f"format {FORMAT}; upgrade objadapt"
            )

    def _no_study(self) -> ValueError:
        return ValueError(f"{self.path} is not an objadapt study; give another path")

    @contextmanager
    def _connect(self, begin: str, *, create: bool = False) -> Iterator[Transaction]:
        if self.path.exists() and not self.path.is_file():
            raise self._no_study()
        address = f"{_uri(self.path)}?mode={'rwc' if create else 'rw'}"
        try:
            connection = sqlite3.connect(address, uri=True, timeout=0.02, isolation_level=None)
            with closing(connection):  # closing rolls back whatever was not committed
                transaction = Transaction(connection)
                # EXTRA also flushes the journal's removal, which is the moment of the commit.
                transaction.run("PRAGMA synchronous = EXTRA")
                transaction.run("PRAGMA fullfsync = ON")  # macOS's fsync stops at the disk's cache
                transaction.run(begin)
                yield transaction
        except sqlite3.DatabaseError as error:
            raise self._explain(error, create) from None

    def _explain(self, error: sqlite3.DatabaseError, create: bool) -> Exception:
        code = _code(error)
        if code == sqlite3.SQLITE_NOTADB:
            return self._no_study()
        if code in (None, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            return self.damaged(error)
        if code == sqlite3.SQLITE_BUSY:
            return TimeoutError(
                f"the study {self.path} has been locked for {PATIENCE:g} s; "
                "end the program that holds it"
            )
        if create and not self.path.parent.is_dir():
            return FileNotFoundError(f"the folder {self.path.parent} does not exist; create it")
        if not create and not self.path.exists():
            return FileNotFoundError(f"there is no study at {self.path}; check the path")
        return OSError(
            f"cannot use the study {self.path} ({error}); check the permissions and the free space"
        )


def _uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so a UNC path's server goes into the URI's path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _code(error: sqlite3.Error) -> int | None:
    """Return the primary result code, or None for an error of Python's own, such as bad UTF-8."""
    code = getattr(error, "sqlite_errorcode", None)
    return None if code is None else code & 0xFF
