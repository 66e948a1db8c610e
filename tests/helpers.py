import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

from shelfscope import Catalog, ToolCall, ToolMeta, load

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "sample_shelves"
DATA = ROOT.parent / "shared" / "data"
SHELFSCOPE = [sys.executable, "-m", "shelfscope"]
RUN = "0198f6a2-7c4a-7bbb-9d1e-00000000040a"
OBJECT = {"type": "object"}
WIRE_SERVER = Path(__file__).parent / "mcp" / "wire_server.py"


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Folder:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def edit(self, name, old, new):
        text = (self.path / name).read_text("utf-8")
        assert old in text
        return self.write(name, text.replace(old, new))

    def skill(self, folder, description="Does a thing.", body="Body.\n"):
        name = folder.rpartition("/")[2]
        return self.write(
            f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}"
        )

    def config(self, text):
        return self.write("shelfscope.toml", text)

    def server(self, *flags, label="t", more=""):
        """Declares wire_server.py, which counts what it does in `acts`."""
        args = json.dumps([str(WIRE_SERVER), str(self.acts_file), *flags])
        old = (self / "shelfscope.toml").read_text() if (self / "shelfscope.toml").exists() else ""
        self.config(
            f'{old}\n[[mcp]]\nlabel = "{label}"\ncommand = {json.dumps(sys.executable)}\n'
            f"args = {args}\n{more}\n"
        )

    @property
    def acts_file(self):
        return self.path.parent / "acts"

    @property
    def acts(self):
        return self.acts_file.read_text().splitlines() if self.acts_file.exists() else []

    def git(self, *args):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True).stdout

    def load(self, **options):
        return load(self.path, **options)


def tool(name, description="Does a thing.", schema=OBJECT, **more):
    return {"name": name, "description": description, "inputSchema": schema, **more}


def with_a(subschema, key="a", **more):
    return {"type": "object", "properties": {key: subschema}, **more}


def meta(name, disclosure="Does a thing.", params=OBJECT):
    return ToolMeta(name, disclosure, params, "read", "free", None, "generic", "timeless")


def resolve(schema, args):
    catalog = Catalog()
    catalog.admit_tool(meta("t", params=schema))
    return catalog.resolve_call(ToolCall("c1", "call", {"name": "t", "args": args}))


def entry(snapshot, name):
    return next(e for e in snapshot.entries if e.name == name)


def codes(snapshot):
    return [finding.code for finding in snapshot.findings]


def standings(snapshot, kind="skill"):
    return sorted((e.name, e.standing) for e in snapshot.entries if e.kind == kind)


def process(*args, **options):
    done = subprocess.run(
        [*SHELFSCOPE, *map(str, args)], capture_output=True, timeout=120, **options
    )
    return Done(done.returncode, done.stdout.decode(), done.stderr.decode())


def eventually(test, seconds=30):
    """Waits for something that another thread or process does. The limit is not a speed test."""
    end = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return result


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def ledger(*events, run=RUN):
    """The bytes of a valid ledger. An event is `(kind, data)`, or that and its run."""
    lines, prev = [], "0" * 64
    for seq, (kind, data, *own) in enumerate(events):
        record = {
            "v": 2,
            "run": own[0] if own else run,
            "seq": seq,
            "prev": prev,
            "t": seq,
            "who": "w",
        }
        lines.append(json.dumps({**record, "kind": kind, "data": data}).encode())
        prev = blake3(lines[-1]).hexdigest()
    return b"".join(line + b"\n" for line in lines)


def called(call_id, name, args):
    return "tool_called", {"id": call_id, "name": name, "args": args}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
