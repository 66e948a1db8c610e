"""Tells from its text whether a tool's result reports a failure.

OpenAI's formats have no flag for a failed call, and many tools do not use the flag where there is
one. Only the start of a text, or the top level of an object or of what it wraps, counts:
the rest may be about errors.
"""

import ast
import json
import re
import warnings
from typing import Any

from shelfscope.base.jsontext import Record, record_of, records_of, text_of
from shelfscope.runs.draft import InMemory
from shelfscope.runs.model import Call

# These hosts flag every call that fails, so a result of theirs with no flag is a success.
_HOSTS_THAT_FLAG = ("claude-code",)
_START_LENGTH = 400
_LONGEST_PARSED = 100_000
_MOST_WRAPPERS = 5

# What a framework sends in place of the result when a tool raises an exception, or is not known.
_FRAMEWORK_START = re.compile(
    r"An error occurred while (running|parsing|executing)|<tool_use_error>|MCP error -?\d+"
    r"|Error (executing|calling|invoking|running) (the )?(MCP )?(tool|function)"
    r"|I encountered an error while trying to use the tool|Encountered error( in tool call)?:"
    r"|Tool (execution|call) (failed|error)|Tool \S+ not found|Unknown tool( name)?:"
    r"|Invalid (input|arguments) for tool|\S+ is not a valid tool"
)
_FRAMEWORK_ENDS = (
    "Fix the errors and try again.",
    "Please fix your mistakes.",
    "Please fix the error and try again.",
)
_EXIT_CODE = re.compile(r"^(?:Process exited with|Exit) code:? (-?\d+)", re.MULTILINE | re.I)
_FAILURE_START = re.compile(
    r"(?i:(fatal |tool |api |http |unexpected |internal |validation )?"
    r"(error|exception|failure|failed)( ?[:!]| - |\.?$| \(?[45]\d\d\b))"
    r"|\[(?i:error)\]|ERROR |Traceback \(most recent call last\)"
    r"|([a-z_]+\.)*[A-Z]\w*(Error|Exception)(: |\(['\"])"
    # "Error fetching the order: ..." is a failure, and "Error handling: a guide" is a title.
    r"|Error (?!(handling|logging|reporting|tracking|monitoring|checking|correcting)\b)"
    r"([a-z]+ing|while|during|when|occurred)\b[^\n]{0,120}:"
    r"|(An? )?(?i:(unexpected |unknown )?(error|exception)) (has )?occurred"
    r"|(?i:failed to) [a-z]|(Permission|Access) denied\b"
    r"|(HTTP )?[45]\d\d (Client Error|Server Error|Internal Server|Not Found|Bad Request|Forbidden)"
)
# These also start ordinary prose, so they count only in a result of one short line.
_SHORT_FAILURE = re.compile(
    r"(Could not|Couldn't|Unable to) (?!find (any|more)\b)[a-z]"
    # A test that fails is news from a tool that worked.
    r"|(?![Tt]est)[A-Za-z_]+( (?!test)[a-z]+)? failed(: | with | because |\.?$)"
)

_READING_TOOL = re.compile(
    r"\b(read|cat|tail|head|view|grep|logs?|file contents?|(get|open) file)\b"
)
_READING_COMMAND = re.compile(r"\s*(cat|tail|head|grep|rg|less|sed -n|journalctl|\w+ logs)\b")
_LOOKUP_TOOL = re.compile(r"\b(get|list|look ?up|check|fetch|find|search|query|describe|status)\b")
_DATA_FILE = re.compile(r"\.(log|jsonl?|ndjson|out|err|txt)\b")
_CANNOT_READ = re.compile(
    r"(?i)no such file|(file|path)\b.{0,80}(not ?found|not exist)|ENOENT|EACCES|is a directory"
    r"|^\W*(error\W+)?((permission|access) denied|not found)"
    r"|(failed to|could not|cannot|unable to|error) (read|open)"
)

_SIGNAL_KEY = re.compile(r"(?i)ok|succe|error|status|state|result|outcome|code|output|content")
_WRAPPER_KEYS = ("output", "result", "content", "response", "returnvalue")
_FAILED_STATES = ("error", "failed", "failure", "fail")
_NO_ERROR = ("", "none", "null", "no", "false", "ok", "n/a", "0", "no error", "no errors")
# An object with only these keys tells how the call went, and holds no record of something else.
_OUTCOME_KEYS = frozenset({
    "status", "error", "errors", "errormessage", "errorcode", "errortype", "message", "msg",
    "reason", "detail", "details", "code", "statuscode", "type", "hint", "retryable", "extensions",
})  # fmt: skip
_VERDICT_KEYS = ("result", "outcome")
_SUCCESS_KEYS = ("ok", "success", "succeeded", "successful")
# An envelope has the tool's own object under one of these keys, and nothing else but metadata.
_PAYLOAD_KEYS = frozenset({"data", "body", "payload", *_WRAPPER_KEYS})
_METADATA_KEYS = _OUTCOME_KEYS | {
    "meta", "metadata", "headers", "requestid", "traceid", "tookms", "timestamp", "jsonrpc",
}  # fmt: skip


def reads_as_failure(result: object, call: Call | None = None, host: str | None = None) -> bool:
    """Whether `result`, which has no flag for a failure, reports that `call` failed.

    `host` is the host that sent the result, if one did.
    """
    if host in _HOSTS_THAT_FLAG:
        return False
    value = _unwrapped(result)
    if isinstance(value, dict):
        return _object_reports_failure(value, call)
    return isinstance(value, str) and _text_reports_failure(value, call)


def _unwrapped(value: object) -> object:
    """The tool's own text or object, without the JSON, repr or MCP content that is around it."""
    for _ in range(_MOST_WRAPPERS):
        if isinstance(value, str):
            text = value.strip()
            value = _parsed(text)
            if value is text:
                break
            if isinstance(value, str):
                # It may be JSON that was encoded twice.
                continue
        blocks = records_of(value)
        if len(blocks) == 1 and blocks[0].get("type") == "text":
            value = blocks[0].get("text")
            continue
        fields = record_of(value)
        if len(fields) != 1 or _plain_key(next(iter(fields))) not in _WRAPPER_KEYS:
            break
        [value] = fields.values()
    return value


def _parsed(text: str) -> object:
    """The value that `text` writes as JSON or as a Python repr, or else the text."""
    if not text.startswith(("{", "[", '"')) or len(text) > _LONGEST_PARSED:
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if not (text.startswith("{'") and _SIGNAL_KEY.search(text)):
            return text
    # A repr may hold objects such as Decimal('4.50'), which are left out.
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text
    if not isinstance(tree, ast.Dict):
        return text
    pairs = zip(tree.keys, tree.values, strict=True)
    return {str(_literal(key)): _literal(value) for key, value in pairs if key}


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return "(an object)"


def _text_reports_failure(text: str, call: Call | None) -> bool:
    start = text[:_START_LENGTH]
    if _FRAMEWORK_START.match(start) or text.endswith(_FRAMEWORK_ENDS):
        return True
    # What follows a command's header is its output, which may say anything.
    exit_code = _EXIT_CODE.search(start.partition("\nOutput:")[0])
    if exit_code and not (exit_code.start() and _is_reading_tool(call)):
        return int(exit_code[1]) != 0
    is_one_line = len(text) < _START_LENGTH and "\n" not in text
    if not (_FAILURE_START.match(start) or (is_one_line and _SHORT_FAILURE.match(text))):
        return False
    if not _only_reads(call):
        return True
    if _CANNOT_READ.search(start.partition("\n")[0]):
        return True
    return is_one_line and not _names_data_file(call) and not text.startswith(("ERROR ", "["))


def _object_reports_failure(given: Record, call: Call | None, depth: int = 0) -> bool:
    fields = {_plain_key(key): value for key, value in given.items()}
    if fields.get("iserror") is True:
        return True
    if _only_reads(call) and (_names_data_file(call) or "level" in fields):
        # The object is the file's own text, unless it says that the file could not be read.
        said = [text_of(fields.get(key)) for key in ("error", "message", "errormessage")]
        if not any(map(_CANNOT_READ.search, said)):
            return False
    for key in _SUCCESS_KEYS:
        if isinstance(fields.get(key), bool):
            return not fields[key]
    state = text_of(fields.get("status")).lower()
    has_record = any(value for key, value in fields.items() if key not in _OUTCOME_KEYS)
    if state not in ("", "error") and has_record and _LOOKUP_TOOL.search(words_of_name(call)):
        # The job or the payment that was looked up may have failed, but the look-up worked.
        return False
    if state in ("ok", "success"):
        return False
    return (
        state in _FAILED_STATES
        or _is_error(fields.get("error"))
        or _has_failing_code(fields)
        or (not has_record and any(_is_error(fields.get(k)) for k in ("errors", "errormessage")))
        or _has_failing_verdict(fields, call)
        or (depth < _MOST_WRAPPERS and _wraps_failure(fields, call, depth))
    )


def _is_record(fields: Record) -> bool:
    """Whether the object holds more than how the call went."""
    others = fields.keys() - _METADATA_KEYS - {*_VERDICT_KEYS, *_SUCCESS_KEYS}
    return any(fields[key] for key in others)


def _has_failing_verdict(fields: Record, call: Call | None) -> bool:
    """Whether it has a field such as `"result": "error"`. A test that "failed" is a record."""
    for key in _VERDICT_KEYS:
        word = fields.get(key)
        if isinstance(word, str) and word[:10].lower() in _FAILED_STATES:
            is_own_error = word.lower() == "error" and not _LOOKUP_TOOL.search(words_of_name(call))
            return is_own_error or not _is_record(fields)
    return False


def _wraps_failure(fields: Record, call: Call | None, depth: int) -> bool:
    """Whether the object is an envelope, such as `{"data": ...}`, around one that failed."""
    keys = fields.keys() - _METADATA_KEYS
    if len(keys) != 1 or not keys <= _PAYLOAD_KEYS:
        return False
    inner = _unwrapped(fields[keys.pop()])
    if not isinstance(inner, dict) or not _object_reports_failure(inner, call, depth + 1):
        return False
    is_looked_up = bool(_LOOKUP_TOOL.search(words_of_name(call)))
    return not (is_looked_up and _is_record({_plain_key(k): v for k, v in inner.items()}))


def _is_error(value: object) -> bool:
    """Whether the value of an `error` key tells of one. A number may be a measurement."""
    if isinstance(value, str):
        return value.strip().lower() not in _NO_ERROR
    if isinstance(value, dict):
        return any(value.values())
    return value is True or (isinstance(value, list) and bool(value))


def _has_failing_code(fields: Record) -> bool:
    """Whether the object has a command's exit code, or an HTTP status, that means a failure."""
    exit_codes = [
        fields.get("exitcode"),
        fields.get("returncode"),
        record_of(fields.get("metadata")).get("exit_code"),
    ]
    if any(type(code) is int and code != 0 for code in exit_codes):
        return True
    statuses = fields.get("statuscode"), fields.get("status")
    is_outcome = fields.keys() <= _OUTCOME_KEYS | {"body"}
    return is_outcome and any(type(code) is int and 400 <= code < 600 for code in statuses)


def _plain_key(key: object) -> str:
    """A key in lower case and without underscores, so that `is_error` and `isError` are one."""
    return str(key).lower().replace("_", "")


def words_of_name(call: Call | None) -> str:
    """The tool's name as words, such as "read file" for `readFile`."""
    name = call.name if call else ""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _arguments(call: Call | None) -> dict[str, Any]:
    is_known = call is not None and isinstance(call.asked_at, InMemory)
    return record_of(call.asked_at.value) if call and is_known else {}


def _is_reading_tool(call: Call | None) -> bool:
    return bool(_READING_TOOL.search(words_of_name(call)))


def _only_reads(call: Call | None) -> bool:
    """Whether the call gives back a file or a log, whose text is not about the call."""
    args = _arguments(call)
    command = text_of(args.get("command") or args.get("cmd"))
    return _is_reading_tool(call) or bool(_READING_COMMAND.match(command))


def _names_data_file(call: Call | None) -> bool:
    return any(_DATA_FILE.search(text_of(value)[:1000]) for value in _arguments(call).values())
