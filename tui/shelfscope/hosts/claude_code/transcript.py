"""Claude Code's transcripts."""

from collections.abc import Sequence

from shelfscope.core.jsontext import Record, record_of, records_of, text_of
from shelfscope.runs.jsonl import Answered, Asked, Draft, OneRunReader


class Transcript(OneRunReader):
    """One session, or one sub-agent."""

    source = "claude-code"

    @staticmethod
    def recognises(record: Record) -> bool:
        return "type" in record and bool({"sessionId", "leafUuid", "parentUuid"} & record.keys())

    def describe(self, run: Draft, record: Record) -> bool:
        session, stem = text_of(record.get("sessionId")), next(iter(self.drafts))
        # A sub-agent's file holds its parent's id, and a resumed session starts with its old one.
        if session and not stem.startswith("agent-") and (not self._named or session == stem):
            run.id, self._named = session, True
        if record.get("type") == "user" and not run.about and not record.get("isMeta"):
            content = _content(record)
            texts = [text_of(content), *(text_of(b.get("text")) for b in records_of(content))]
            run.about = "".join(texts)[:200]
        return record.get("type") in ("user", "assistant")

    def events(self, record: Record) -> Sequence[Asked | Answered]:
        events: list[Asked | Answered] = []
        for block in records_of(_content(record)):
            kinds = record.get("type"), block.get("type")
            if kinds == ("assistant", "tool_use"):
                call_id, name = text_of(block.get("id")), text_of(block.get("name"))
                events.append(Asked(call_id, name, block.get("input", {})))
            elif kinds == ("user", "tool_result"):
                call_id, failed = text_of(block.get("tool_use_id")), block.get("is_error") is True
                events.append(Answered(call_id, block.get("content"), failed))
        return events


def _content(record: Record) -> object:
    return record_of(record.get("message")).get("content")
