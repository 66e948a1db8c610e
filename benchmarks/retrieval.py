"""Recall of each ranking, on sets that are folders with a tools.json and a queries.jsonl."""

import json
from dataclasses import replace
from pathlib import Path

from shelfscope import load
from shelfscope.analysis.probes import ask
from shelfscope.core.catalog import RANKINGS
from shelfscope.sources.assemble import assemble
from shelfscope.sources.plan import Probe


def score(folder: Path) -> None:
    for file in sorted(folder.rglob("queries.jsonl")):
        queries = [json.loads(line) for line in file.read_text("utf-8").split("\n") if line]
        loaded = load(file.with_name("tools.json"))
        for ranking in RANKINGS:
            loaded.plan.settings = replace(loaded.plan.settings, ranking=ranking)
            snapshot = assemble(loaded.workspace, loaded.options)
            ranks = [ask(snapshot, Probe(q["ask"], q["expect"], 1, "", 1)).rank for q in queries]
            first, listed = ranks.count(1) / len(ranks), 1 - ranks.count(None) / len(ranks)
            print(f"{file.parent.name:<12}{ranking:<10}recall@1 {first:.3f}  recall@8 {listed:.3f}")
