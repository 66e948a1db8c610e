"""The ScrubResults addon, which keeps the secrets in a file that a host read from the provider."""

import json
from typing import Any

from shelfscope.base.redaction import Scrubber
from shelfscope.proxy.flow import Flow, own_error
from shelfscope.proxy.session import Addon
from shelfscope.sources.redact_settings import patterns_for


class ScrubResults(Addon):
    """Scrubs the tools' results in each request. The rest of the prompt is sent as it is."""

    def __init__(self, workspace: str) -> None:
        self._scrubber = Scrubber(patterns_for(workspace))

    async def request(self, flow: Flow) -> None:
        # A request that only counts tokens holds the results too.
        if flow.request.method != "POST":
            return
        try:
            body = flow.request.json
        except ValueError as error:
            if flow.request.is_turn:
                flow.response = own_error(400, str(error))
            return
        scrubbed = self._with_results_scrubbed(body)
        if scrubbed != body:
            flow.request = flow.request.with_json(scrubbed)

    def _with_results_scrubbed(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._with_results_scrubbed(item) for item in value]
        if not isinstance(value, dict):
            return value
        if key := _result_key(value):
            return value | {key: json.loads(self._scrubber.scrub(json.dumps([value[key]])))[0]}
        return {key: self._with_results_scrubbed(item) for key, item in value.items()}


def _result_key(item: dict[str, Any]) -> str | None:
    """The key under which an object of any provider's format holds a tool's result."""
    kind = str(item.get("type"))
    if kind == "tool_result" or item.get("role") in ("tool", "function"):
        keys = ["content"]
    elif kind.endswith("_call_output"):
        keys = ["output"]
    else:
        keys = ["functionResponse", "function_response"]
    return next((key for key in keys if key in item), None)
