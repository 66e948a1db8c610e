"""Writes the sample's recorded run: a made-up ledger from before a few edits to the sample.

Run it after changing the sample, so that only those edits show against today's Catalog.
"""

import json
import shutil
import tempfile
from pathlib import Path

from blake3 import blake3

from shelfscope import load

SAMPLE = Path(__file__).resolve().parents[1] / "sample_shelves"
RUN = "019e3b52-6f10-7c44-9a21-5d0c8e7f4b36"
START_MS = 1_796_122_800_000
EDITS = {
    "skills/changelog/SKILL.md": ("Add an entry to CHANGELOG.md", "Update the changelog"),
    "skills/release-notes/SKILL.md": (", once.", "."),
}
MAIL = {
    "to": "announce@example.org",
    "subject": "Checkout 2.4.0",
    "body": "Partial refunds are here.",
}
# Each call's tool, arguments, milliseconds, and result; None if it never got one.
CALLS = [
    ("describe", {"name": "cut a release"}, 2, {"result": "- skill release-notes: Cut a release"}),
    ("read", {"path": "release-notes"}, 1, {"result": "# Cutting a release"}),
    ("git_log", {"since": "v2.3.1"}, 48, {"result": "9f2c1e7 Refund part of an order"}),
    (
        "deploy_start",
        {"env": "staging", "version": "2.4.0"},
        41_200,
        {"result": "staging runs 2.4.0"},
    ),
    ("mail_send", MAIL, 30_000, {"error": "the mail server did not answer in 30 s"}),
    ("mail_send", MAIL, 640, {"result": "sent to 1 recipient"}),
    ("chat_post", {"channel": "releases", "text": "2.4.0 is out"}, 0, None),
]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        then = Path(shutil.copytree(SAMPLE, Path(scratch, "then")))
        for name, (now, before) in EDITS.items():
            (then / name).write_text((then / name).read_text("utf-8").replace(now, before), "utf-8")
        catalog = load(then).catalog
    resident = catalog.render().encode()
    digest = blake3(resident).hexdigest()
    pins = [pin._asdict() for pin in catalog.skill_pins()]
    started = {"task": "Release 2.4.0 and announce it", "skills": pins, "policy": {"mode": "work"}}
    segment = {"slot": "resident", "hash": digest, "len": len(resident)}
    events = [("run_started", 0, started), ("prompt_assembled", 5, {"segments": [segment]})]
    for n, (name, args, took_ms, result) in enumerate(CALLS):
        events.append(("tool_called", 1500, {"id": f"call-{n}", "name": name, "args": args}))
        if result:
            events.append(("tool_result", took_ms, {"tool_use_id": f"call-{n}", **result}))

    lines, prev, now_ms = [], "0" * 64, START_MS
    for seq, (kind, later_ms, data) in enumerate(events):
        now_ms += later_ms
        head = {"v": 2, "run": RUN, "seq": seq, "prev": prev, "t": now_ms, "who": "agent"}
        lines.append(
            json.dumps({**head, "kind": kind, "data": data}, separators=(",", ":")).encode()
        )
        prev = blake3(lines[-1]).hexdigest()

    for folder in ("cas", "ledger"):
        shutil.rmtree(SAMPLE / "runs" / folder, ignore_errors=True)
    for path, data in {
        f"ledger/ledger-{0:020d}.jsonl": b"\n".join([*lines, b""]),
        f"cas/b3/{digest[:2]}/{digest}": resident,
    }.items():
        (SAMPLE / "runs" / path).parent.mkdir(parents=True)
        (SAMPLE / "runs" / path).write_bytes(data)


if __name__ == "__main__":
    main()
