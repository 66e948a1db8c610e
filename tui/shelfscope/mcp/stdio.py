"""The stdio transport. The SDK's own does not limit the size of a message or of stderr."""

import contextlib
import json
import os
import re
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import ByteReceiveStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from shelfscope.base.jsontext import levels
from shelfscope.hosts import supervisor
from shelfscope.mcp.launch import Launch
from shelfscope.mcp.server_log import Channel, ServerLog

MESSAGE_LIMIT = 64 * 1024 * 1024
_CHUNK = 65536
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead, OSError)


class MessageTooLarge(Exception):
    """A message is over MESSAGE_LIMIT, so the server is stopped."""


def _parse_message(line: bytes) -> SessionMessage | ValueError:
    """An unreadable response becomes a parse error, so that its caller stops waiting."""
    with contextlib.suppress(ValueError):
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
    value: Any = None
    try:
        value = json.loads(line.decode(errors="replace"))
        list(levels(value))
        # A JavaScript string that was cut may end in half a surrogate pair.
        whole = (
            json.dumps(value, ensure_ascii=False)
            .encode("utf-16", "surrogatepass")
            .decode("utf-16", "replace")
        )
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(whole, by_name=False))
    except (ValueError, RecursionError):
        ids = (
            [value.get("id")]
            if isinstance(value, dict)
            else map(int, re.findall(rb'^\{[^{[]*"id": ?(\d{1,18})', line[:200]))
        )
    for request_id in ids:
        if type(request_id) in (int, str) and b'"method"' not in line[:200]:
            error = types.ErrorData(code=types.PARSE_ERROR, message="its answer cannot be read")
            return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))
    return ValueError(line[:200].decode(errors="replace"))


async def _log_stderr(stream: ByteReceiveStream, log: ServerLog, ended: anyio.Event) -> None:
    rest = b""
    with contextlib.suppress(*_CLOSED):
        async for chunk in stream:
            *lines, rest = (rest + chunk).split(b"\n")
            rest = rest[:_CHUNK]
            for line in lines[-200:]:
                log.add(Channel.STDERR, line.decode(errors="replace").rstrip("\r"))
            if len(chunk) > _CHUNK // 8:
                # Throttle a flood of output, which would otherwise use a whole CPU core.
                await anyio.sleep(0.005)
    if rest:
        log.add(Channel.STDERR, rest.decode(errors="replace"))
    ended.set()


async def _stop_process(process: Process, grace: float) -> None:
    assert process.stdin
    with anyio.move_on_after(grace), contextlib.suppress(*_CLOSED):
        await process.stdin.aclose()
        await process.wait()
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            supervisor.stop(process.pid)
    with anyio.move_on_after(5):
        await process.wait()


@contextlib.asynccontextmanager
async def stdio(
    launch: Launch, cwd: str, log: ServerLog, grace: Callable[[], float]
) -> AsyncIterator[Any]:
    """Start the server and yield its streams. It gets `grace()` seconds to exit afterwards."""
    process = await anyio.open_process(
        supervisor.supervised(launch.command),
        env=get_default_environment() | launch.env,
        cwd=cwd,
        start_new_session=os.name == "posix",
    )
    arrived, reading = anyio.create_memory_object_stream[Any](0)
    writing, to_send = anyio.create_memory_object_stream[Any](0)
    stderr_ended = anyio.Event()

    async def read(stdout: BufferedByteReceiveStream) -> None:
        with arrived, contextlib.suppress(*_CLOSED):
            while True:
                try:
                    line = await stdout.receive_until(b"\n", MESSAGE_LIMIT)
                except anyio.DelimiterNotFound:
                    raise MessageTooLarge(
                        f"a message is over the limit of {MESSAGE_LIMIT >> 20} MiB"
                    ) from None
                if line.strip():
                    await arrived.send(_parse_message(line))

    async def write() -> None:
        assert process.stdin
        with to_send, contextlib.suppress(*_CLOSED):
            async for sent in to_send:
                text = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                await process.stdin.send(text.encode() + b"\n")

    async def log_stderr() -> None:
        assert process.stderr
        # Shielded, because a crash's error output arrives after stdout has closed.
        with stderr_scope:
            await _log_stderr(process.stderr, log, stderr_ended)

    stderr_scope = anyio.CancelScope(shield=True)
    assert process.stdout
    async with anyio.create_task_group() as tasks:
        for task in (partial(read, BufferedByteReceiveStream(process.stdout)), write, log_stderr):
            tasks.start_soon(task)
        try:
            with reading, writing:
                yield reading, writing
        finally:
            with anyio.CancelScope(shield=True):
                await _stop_process(process, grace())
                with anyio.move_on_after(0.2):
                    await stderr_ended.wait()
                stderr_scope.cancel()
                with anyio.move_on_after(1):
                    await process.aclose()
            tasks.cancel_scope.cancel()
