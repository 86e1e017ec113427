"""A study's log of events in one SQLite file.

Each transaction has a connection of its own. That costs far less than the commit, and leaves
nothing open to be closed, shared between threads or inherited by a fork. The journal is SQLite's
default one and not WAL, so that a study at rest is always a single file.
"""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from objadapt.adaptation.study._records import Event

APPLICATION_ID = int.from_bytes(b"OAst")
FORMAT = 2
PATIENCE = 120.0  # seconds to wait for another process's lock

_SCHEMA = """CREATE TABLE events (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
)"""
_INSERT = "INSERT INTO events (time, kind, data) VALUES (?, ?, ?)"
_SPELL = 0.005  # seconds that one try for the lock lasts, and then the pause before the next

# SQLite keeps each process's locks in its memory, so a child that is forked while a connection is
# open would wait for ever for a lock that only its parent holds. A fork waits for this instead.
_CONNECTED = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_CONNECTED.acquire,
        after_in_parent=_CONNECTED.release,
        after_in_child=_CONNECTED.release,
    )


class Transaction:
    """One locked view of the log."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.last_row: tuple[Any, ...] | None = None  # of those appended

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Run a statement, and return its rows."""
        return self._connection.execute(statement, values).fetchall()

    def append(self, events: Sequence[Event]) -> None:
        """Add events, which count only once the transaction has ended."""
        if not events:
            return
        # The whole migration: a log of format 1 is one of format 2 that uses nothing new.
        if self.run("PRAGMA user_version") != [(FORMAT,)]:
            self.run(f"PRAGMA user_version = {FORMAT}")
        now = datetime.now(UTC).isoformat()
        rows = [(now, kind, json.dumps(data, allow_nan=False)) for kind, data in events]
        self._connection.executemany(_INSERT, rows)
        self.last_row = (*self.run("SELECT last_insert_rowid()")[0], *rows[-1])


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
            with self._connect(write=False) as transaction:
                # Reading rolls back the work of a creator who was killed, which empties the file.
                if transaction.run("PRAGMA page_count") != [(0,)] or self._holds_data():
                    return False
        with self._connect(write=True, create=True) as transaction:
            if self._holds_data():  # another process came first
                return False
            transaction.run(f"PRAGMA application_id = {APPLICATION_ID}")
            transaction.run(_SCHEMA)
            transaction.append(events)
            transaction.run("COMMIT")
        return True

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        """Lock the log, and commit what was appended unless the block raises."""
        with self._connect(write=write) as transaction:
            self._check_format(transaction)
            yield transaction
            transaction.run("COMMIT")
            self._last_row = transaction.last_row or self._last_row

    def read(self, transaction: Transaction, n_known: int, limit: int = -1) -> list[Event]:
        """Return the rows after the first `n_known`: all of them, or up to `limit`."""
        query = "SELECT id, time, kind, data FROM events WHERE id >= ? ORDER BY id LIMIT ?"
        first = min(n_known + 1, self._last_row[0]) if self._last_row else 1
        rows = transaction.run(query, first, limit)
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
    def _connect(self, *, write: bool, create: bool = False) -> Iterator[Transaction]:
        """Wait for the file's lock: here, where Ctrl-C and a fork can come between two tries."""
        if self.path.exists() and not self.path.is_file():
            raise self._no_study()
        address = f"{_uri(self.path)}?mode={'rwc' if create else 'rw'}"
        deadline = time.monotonic() + PATIENCE
        try:
            while True:
                with _CONNECTED, closing(_open(address)) as connection:  # closing rolls back
                    if _lock(connection, write, last_try=time.monotonic() > deadline):
                        yield Transaction(connection)
                        return
                time.sleep(_SPELL)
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


def _open(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, uri=True, timeout=_SPELL, isolation_level=None)


def _lock(connection: sqlite3.Connection, write: bool, *, last_try: bool) -> bool:
    """Begin a transaction with every lock that it will need, and say whether that worked."""
    try:
        # EXTRA also flushes the journal's removal, which is the moment of the commit.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the disk's cache
        connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
        connection.execute("PRAGMA schema_version").fetchall()  # a reader locks at its first read
    except sqlite3.OperationalError as error:
        if last_try or _code(error) != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so a UNC path's server goes into the URI's path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _code(error: sqlite3.Error) -> int | None:
    """Return the primary result code, or None for an error of Python's own, such as bad UTF-8."""
    code = getattr(error, "sqlite_errorcode", None)
    return None if code is None else code & 0xFF
