"""From a save to the edited request being ready, in a long run and a large repository."""

import json
import random
import statistics
import time
from pathlib import Path

from benchmarks.common import prose, report
from benchmarks.recorder import Client, conversation, recorder
from shelfscope.analysis.edits.edited_turn import edited_turn
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.formats import reader_for
from shelfscope.sources.file_cache import FileCache

TURNS, FILES, SAVES = 100, 5_000, 9


def edited_request(scratch: Path) -> None:
    folder, rng = scratch / "edits", random.Random(5)
    lines = [f'x{n} = "{prose(rng, 6)}"\n' for n in range(5000)]
    for n in range(FILES):
        file = folder / f"p{n // 100}" / f"m{n}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(rng.choices(lines, k=40)))
    bodies = list(conversation(TURNS))
    prompt, system = folder / "p7" / "prompt.md", json.loads(bodies[0])["system"]
    prompt.write_text(system)
    with recorder(folder) as (_, address, _):
        client = Client(address)
        for turn, body in enumerate(bodies):
            client.first_byte_ms(turn, body)
    path = str(folder / "ours.jsonl")
    reader = reader_for([path], [])
    reader.follow(path, lambda more: None)
    (run,) = reader.runs()
    host_env, times = HostEnvironment(str(folder), FileCache()), []
    for save in range(SAVES):
        text = system.replace("\n\n", f"\nRemember rule {save}.\n\n", 1)
        prompt.write_text(text)
        began = time.perf_counter()
        edited = edited_turn(run, TURNS - 1, host_env)
        times.append(time.perf_counter() - began)
        assert edited.is_remembered and edited.body["system"] == text, edited.note
    what = "a save to the edited request, 100 turns, 5,000 files"
    report(what, statistics.median(times), "s", 0.2, f"the first took {times[0]:.2f}")
