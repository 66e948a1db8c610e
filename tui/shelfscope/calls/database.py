"""The run store's SQLite file: its location, schema, migrations and errors."""

import contextlib
import os
import sqlite3
import time

from blake3 import blake3

from shelfscope.base.errors import E_STORE, AxError
from shelfscope.base.own_folders import in_state

FORMAT_VERSION = 2
BUSY_SECONDS = 5.0
_APPLICATION_ID = int.from_bytes(b"shsc")

# Positions are stored as 20-digit text, because SQLite's integers do not reach 2**64 - 1.
_SCHEMA = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, started REAL NOT NULL, origin TEXT NOT NULL, workspace TEXT NOT NULL,
        next_seq TEXT NOT NULL)""",
    """CREATE TABLE prompts (
        run TEXT NOT NULL, seq TEXT NOT NULL, mode TEXT NOT NULL, resident TEXT NOT NULL,
        tool_defs TEXT NOT NULL, pins TEXT NOT NULL, digest TEXT NOT NULL)""",
    """CREATE TABLE calls (
        run TEXT NOT NULL, seq TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL,
        action_hash TEXT, key TEXT UNIQUE, outcome TEXT NOT NULL, started REAL NOT NULL,
        took_ms REAL, args TEXT NOT NULL, error TEXT, answer TEXT)""",
    "CREATE INDEX prompts_of_run ON prompts (run)",
    "CREATE INDEX calls_by_position ON calls (run, seq)",
    "CREATE INDEX calls_by_action ON calls (run, action_hash)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    "PRAGMA user_version = 1",
)


def _to_version_2(db: sqlite3.Connection) -> None:
    """Version 2 stores equal pins once, and records whether a call went through `call`."""
    db.create_function("digest", 1, pins_digest)
    db.execute("CREATE TABLE pins (digest TEXT PRIMARY KEY, pins TEXT NOT NULL)")
    db.execute("INSERT OR IGNORE INTO pins SELECT digest(pins), pins FROM prompts")
    db.execute("UPDATE prompts SET pins = digest(pins)")
    db.execute("ALTER TABLE calls ADD COLUMN through_call INTEGER")
    db.execute("PRAGMA user_version = 2")


def pins_digest(pins: str) -> str:
    """The key under which a run's pins are stored."""
    return blake3(pins.encode()).hexdigest()


def store_path() -> str:
    """SHELFSCOPE_STORE, or a file in the user's state folder."""
    default = in_state("runs.sqlite3")
    return os.path.abspath(os.path.expanduser(os.environ.get("SHELFSCOPE_STORE") or default))


def store_error(path: str, why: str, recovery: str) -> AxError:
    """The error for a store that cannot be used."""
    return AxError(E_STORE, "use the run store", f"{path} {why}", recovery)


def explain(path: str, error: sqlite3.Error | OSError) -> AxError:
    """Turn an SQLite or OS error into a message with a fix."""
    name = getattr(error, "sqlite_errorname", "")
    elsewhere = "or point SHELFSCOPE_STORE at another file."
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return store_error(path, "is locked by another program", f"Close that program, {elsewhere}")
    if name == "SQLITE_FULL":
        return store_error(path, "cannot grow: the disk is full", f"Free some space, {elsewhere}")
    # Python's own errors, such as for text that is not UTF-8, have no name.
    is_from_python = isinstance(error, sqlite3.OperationalError) and not name
    if is_from_python or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
        return store_error(
            path, f"is damaged ({error})", f"The file was not changed. Move it away, {elsewhere}"
        )
    why = f"cannot be written ({getattr(error, 'strerror', None) or error})"
    return store_error(path, why, f"Check its permissions and the disk's free space, {elsewhere}")


def _is_empty(db: sqlite3.Connection, path: str) -> bool:
    version, application_id, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if version > FORMAT_VERSION:
        why = f"has format version {version}, newer than this shelfscope's {FORMAT_VERSION}"
        raise store_error(
            path, why, "The file was not changed. Upgrade shelfscope, or set SHELFSCOPE_STORE."
        )
    if (version, application_id, tables) == (0, 0, 0):
        return True
    if application_id != _APPLICATION_ID or version < 1:
        recovery = "The file was not changed. Point SHELFSCOPE_STORE at another file."
        raise store_error(path, "is a database, but not a run store", recovery)
    return False


def connect(path: str, create: bool) -> sqlite3.Connection | None:
    """Open the store, validating it before any write. None if it is missing and not `create`."""
    if not os.path.lexists(path):
        if not create:
            return None
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        # SQLite gives its side files the mode of the main one.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    if not os.path.isfile(path):
        raise store_error(path, "is not a regular file", "Point SHELFSCOPE_STORE at a file.")
    with contextlib.ExitStack() as on_failure:
        db = sqlite3.connect(
            path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        on_failure.callback(db.close)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")
        db.execute("PRAGMA secure_delete = ON")
        if _is_empty(db, path):
            if not create:
                return None
            _create_schema(db, path)
        elif (integrity := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            recovery = "The file was not changed. Move it away, or set SHELFSCOPE_STORE."
            raise store_error(path, f"is damaged ({' '.join(integrity.split())})", recovery)
        db = _upgraded(db)
        on_failure.pop_all()
        return db


def _create_schema(db: sqlite3.Connection, path: str) -> None:
    os.chmod(path, 0o600)
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Unlike other statements, this one ignores the busy timeout.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    with db:
        db.execute("BEGIN IMMEDIATE")
        if _is_empty(db, path):
            for statement in _SCHEMA:
                db.execute(statement)


def _is_current(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,))


def _upgrade(db: sqlite3.Connection) -> None:
    """Migrate in one transaction, so that a crash cannot leave the store half upgraded."""
    if not _is_current(db):
        with db:
            db.execute("BEGIN IMMEDIATE")
            if not _is_current(db):
                _to_version_2(db)


def _upgraded(db: sqlite3.Connection) -> sqlite3.Connection:
    """Upgrade the store. If it is read-only, upgrade and return a copy in memory."""
    try:
        _upgrade(db)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
            raise
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        db.backup(copy)
        db.close()
        _upgrade(copy)
        copy.execute("PRAGMA query_only = ON")
        return copy
    return db
