import contextlib
import sqlite3

import pytest

from tests.helpers import RUN

COLUMNS = {
    "runs": "started origin workspace next_seq",
    "prompts": "seq mode resident tool_defs pins digest",
    "pins": "pins",
    "calls": "seq id name action_hash key outcome started took_ms args error answer through_call",
}
HARMS = ("'x'", "'5'", "'[5]'", "'{\"a\": 1}'", "CAST(x'ff' AS TEXT)", "x'ff00'", "1e300")


def harm(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


@pytest.mark.parametrize(
    ("table", "column"), [(t, c) for t, columns in COLUMNS.items() for c in columns.split()]
)
def test_a_damaged_value_is_an_error_of_the_store_and_its_run_can_be_deleted(
    cli, ws, store_path, table, column
):
    ws.skill("mix")
    call = ("call", 'read {"path": "mix"}', ws, "--run", RUN)
    for value in HARMS:
        assert cli(*call, "--seq", 0).status == 0
        harm(store_path, f"UPDATE {table} SET {column} = {value}")
        for command in (
            ("runs", ws),
            ("runs", ws, "--json"),
            ("show", RUN, ws),
            ("show", RUN, ws, "--turn", 0),
            ("replay", RUN, ws),
            (*call, "--seq", 0),
            call,
        ):
            done = cli(*command)
            assert done.status == 0 or "is damaged" in done.out + done.err, (value, command, done)
        assert cli("runs", "--delete", RUN).status == 0


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE calls SET answer = CAST(x'ff' AS TEXT)",
        "UPDATE calls SET error = '5'",
        "UPDATE calls SET seq = 'x'",
        "UPDATE runs SET started = 'x'",
    ],
)
def test_the_damaged_run_is_named(cli, ws, store_path, statement):
    call = ("call", 'read {"path": "dev"}', ws, "--run", RUN, "--seq", 0)
    cli(*call)
    harm(store_path, statement)
    said = "".join(done.out + done.err for done in (cli("replay", RUN, ws), cli(*call)))
    assert f"is damaged in the run {RUN}" in said
