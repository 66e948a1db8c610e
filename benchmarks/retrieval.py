"""Recall of each ranking, on sets that are folders with a tools.json and a queries.jsonl."""

import json
import random
import time
from pathlib import Path
from statistics import median

from benchmarks.common import prose, report, workspace
from shelfscope import load
from shelfscope.analysis.checks.probes import ask
from shelfscope.catalog.catalog import RANKINGS
from shelfscope.sources.assemble import assemble
from shelfscope.sources.plan import Probe


def score(folder: Path) -> None:
    for file in sorted(folder.rglob("queries.jsonl")):
        queries = [json.loads(line) for line in file.read_text("utf-8").split("\n") if line]
        loaded = load(file.with_name("tools.json"))
        for ranking in RANKINGS:
            snapshot = assemble(loaded.workspace, loaded.options._replace(ranking=ranking))
            if snapshot.view.settings.ranking != ranking:
                continue
            ranks = [ask(snapshot, Probe(q["ask"], q["expect"], 1, "", 1)).rank for q in queries]
            first, listed = ranks.count(1) / len(ranks), 1 - ranks.count(None) / len(ranks)
            print(f"{file.parent.name:<12}{ranking:<10}recall@1 {first:.3f}  recall@8 {listed:.3f}")


def hybrid(scratch: Path) -> None:
    view = load(workspace(scratch, 5000, 5000), ranking="hybrid").view
    if view.settings.ranking != "hybrid":
        print("hybrid: skipped, because SHELFSCOPE_MODEL names no model")
        return
    rng, times = random.Random(1), []
    for _ in range(31):
        started = time.perf_counter()
        view.describe(prose(rng, 5))
        times.append(time.perf_counter() - started)
    report("hybrid, embedding 10,000 entries", times[0], "s")
    report("hybrid, a query at 10,000 entries", median(times[1:]) * 1000, "ms", 30)
