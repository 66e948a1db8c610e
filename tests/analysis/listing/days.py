"""Claude Code's transcripts of a few days, with all that makes adding them up hard."""

import json
import uuid
from datetime import UTC, datetime, timedelta

SONNET, OPUS, HAIKU = "claude-sonnet-4-5-20250929", "claude-opus-4-6", "claude-haiku-4-5-20251001"


class Session:
    """A transcript. Each line comes a minute after the one before."""

    def __init__(self, number, start, folder="/work/shop", agent=None):
        self.id, self.folder, self.agent = str(uuid.UUID(int=number << 100)), folder, agent
        self.time = datetime.fromisoformat(start).replace(tzinfo=UTC)
        self.lines = []

    def _new_id(self):
        return f"{self.id[:8]}-{self.agent}-{len(self.lines)}"

    def _add(self, kind, message, **more):
        stamp = self.time.strftime("%Y-%m-%dT%H:%M:%S.000Z")
        line = {"type": kind, "uuid": self._new_id(), "sessionId": self.id, "timestamp": stamp}
        line |= {"cwd": self.folder, "version": "2.1.0", "message": {"role": kind, **message}}
        if self.agent:
            line |= {"isSidechain": True, "agentId": self.agent}
        self.lines.append(line | more)
        return self.wait(minutes=1)

    def wait(self, **time):
        self.time += timedelta(**time)
        return self

    def say(self, text, **more):
        return self._add("user", {"content": text}, **more)

    def answer(self, model=SONNET, output=1000, content=None):
        """A turn, on two lines as the host writes it. The first has a placeholder for `output`."""
        name = self._new_id()
        thinking = {"type": "thinking", "thinking": "Hm."}
        for block, tokens in (
            (thinking, 1),
            (content or {"type": "text", "text": "Done."}, output),
        ):
            usage = {"input_tokens": 1000, "output_tokens": tokens}
            usage |= {"cache_creation_input_tokens": 2000, "cache_read_input_tokens": 30_000}
            message = {"id": f"msg_{name}", "model": model, "content": [block], "usage": usage}
            self._add("assistant", message, requestId=f"req_{name}").wait(minutes=-1)
        return self.wait(minutes=1)

    def call(self, tool, error=None, model=SONNET, **args):
        call_id = f"toolu_{self._new_id()}"
        self.answer(model, content={"type": "tool_use", "id": call_id, "name": tool, "input": args})
        result = {"type": "tool_result", "tool_use_id": call_id, "content": error or "ok"}
        return self.say([result | {"is_error": bool(error)}])

    def save(self, home):
        name = f"{self.id}/subagents/agent-{self.agent}" if self.agent else self.id
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in self.lines)
        return home.write(f".claude/projects/{self.folder.replace('/', '-')}/{name}.jsonl", text)


def write_days(home):
    """Five sessions and a sub-agent, from Saturday 2026-01-03 to the Tuesday after, in UTC."""
    late = Session(1, "2026-01-03T23:55").say("Fix the kiln's timer")
    late.call("Read", "File does not exist: /work/shop/a.py", file_path="a.py")
    late.call("Skill", skill="glazing")
    late.call("Task", subagent_type="Explore").answer(OPUS).save(home)
    helper = Session(1, "2026-01-04T00:01", agent="a1").say("Find the timer")
    helper.call("Read", "File does not exist: /work/shop/lib/b.py", HAIKU).answer(HAIKU).save(home)

    resumed = Session(2, "2026-01-05T18:25")
    resumed.lines = [line | {"sessionId": resumed.id} for line in late.lines]
    resumed.say("Now add a test").call("Bash", "Exit code 1\n3 failed in 0.52s")
    resumed.wait(minutes=5).call("Bash", "Exit code 2\n12 failed in 1.04s").save(home)

    long = Session(3, "2026-01-04T07:50", "/work/site").say("Write the landing page").answer(OPUS)
    long.wait(hours=3).answer(OPUS, 5000).wait(days=2).call("Bash").save(home)
    Session(4, "2026-01-05T09:00").say("<command-name>/clear</command-name>").save(home)
    skill = Session(5, "2026-01-05T10:00").say("<command-name>/glazing</command-name>")
    skill.answer().save(home)
