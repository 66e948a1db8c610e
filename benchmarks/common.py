"""Generated inputs, and printing a figure beside its target."""

import json
import random
import sys
from itertools import accumulate
from pathlib import Path
from uuid import UUID

from blake3 import blake3

BIN = Path(sys.executable).parent
SHELFSCOPE = str(BIN / "shelfscope")
SIZES = (100, 1_000, 10_000)
TOOLS_A_MANIFEST = 50

_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
_letters = random.Random(0)
WORDS = ["".join(_letters.choices(_SYLLABLES, k=3)) for _ in range(8000)]
# Zipf's law: a few words are in nearly every entry, as in real text.
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def report(
    what: str, value: float, unit: str = "", most: float | None = None, note: str = ""
) -> None:
    verdict = "" if most is None else f"{'ok' if value <= most else 'MISSED'} (at most {most:g})"
    print(f"{what:<54}{value:>9.2f} {unit:<3} {verdict} {note}".rstrip(), flush=True)


def prose(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, cum_weights=_WEIGHTS, k=words))


def _tool(rng: random.Random, name: str) -> dict[str, object]:
    properties = {
        f"{rng.choice(WORDS)}_{n}": {"type": "string", "description": prose(rng, 12)}
        for n in range(rng.randint(2, 13))
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {
        "name": name,
        "description": f"{prose(rng, 8)}. {prose(rng, 16)}.",
        "inputSchema": schema,
    }


def workspace(scratch: Path, skills: int, tools: int) -> Path:
    """Skills of 7 KB, and tools of 500 bytes to 2 KB."""
    root, rng = scratch / f"w{skills}-{tools}", random.Random(1)
    if root.exists():
        return root
    bodies = ["\n".join(prose(rng, 12) for _ in range(80)) for _ in range(50)]
    for n in range(skills):
        name = f"{rng.choice(WORDS)}-{n}"
        about = f"{prose(rng, 10)}. {prose(rng, 30)}."
        (root / "skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: {about}\n---\n\n{rng.choice(bodies)}\n"
        (root / "skills" / name / "SKILL.md").write_text(text)
    (root / "tools").mkdir()
    for start in range(0, tools, TOOLS_A_MANIFEST):
        numbers = range(start, min(start + TOOLS_A_MANIFEST, tools))
        listed = [_tool(rng, f"{rng.choice(WORDS)}_{rng.choice(WORDS)}_{n}") for n in numbers]
        (root / "tools" / f"{start}.json").write_text(json.dumps({"tools": listed}, indent=2))
    return root


def ledger_folder(scratch: Path, megabytes: int) -> Path:
    """Runs of 100 calls, four lines a call, about 450 bytes a line, in segments of 64 MiB."""
    folder, rng = scratch / "ledger", random.Random(2)
    folder.mkdir(exist_ok=True)
    texts = [prose(rng, rng.randint(5, 70)) for _ in range(500)]
    prev, seq, total = "0" * 64, 0, 0
    while total < megabytes * 10**6:
        with (folder / f"ledger-{seq:020d}.jsonl").open("wb") as file:
            while file.tell() < 64 * 2**20 and total < megabytes * 10**6:
                call_id, text = f"call-{seq // 4}", rng.choice(texts)
                kind, data = [
                    ("model_called", {"model": "m", "segments": [prev, prev]}),
                    ("model_returned", {"calls": 1, "message": {"content": text}}),
                    (
                        "tool_called",
                        {"id": call_id, "name": "search", "args": {"query": text[:80]}},
                    ),
                    ("tool_result", {"tool_use_id": call_id, "result": {"content": text}}),
                ][seq % 4]
                head = {"v": 2, "run": str(UUID(int=seq // 400 + 1)), "seq": seq, "prev": prev}
                record = {
                    **head,
                    "t": 1_790_000_000_000 + seq,
                    "who": "w",
                    "kind": kind,
                    "data": data,
                }
                line = json.dumps(record, separators=(",", ":")).encode()
                total += file.write(line + b"\n")
                prev, seq = blake3(line).hexdigest(), seq + 1
    return folder
