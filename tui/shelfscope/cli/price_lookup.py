"""Looks up models' prices while `record` runs, so that its summary finds them in the cache.

The price list takes most of a second to import. Another process does that, because here it would
delay the requests in flight and stay in memory.
"""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from shelfscope.prompts.prices import Prices, Sale
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.session import Addon

# An agent shows its usual models early. The summary itself looks up any that come later.
_TURNS_EXAMINED = 10
_MOST_SECONDS = 10


class PriceLookup(Addon):
    """An addon that has the price of each model looked up when it is first used."""

    def __init__(self) -> None:
        self._examined = 0
        self._models: set[tuple[str, str]] = set()
        self._worker = ThreadPoolExecutor(max_workers=1)

    def done(self, flow: Flow) -> None:
        if flow.request.is_turn and self._examined < _TURNS_EXAMINED:
            self._examined += 1
            self._worker.submit(self._look_up, flow)

    def close(self) -> None:
        """Wait for the look-up that is under way, and start no other."""
        self._worker.shutdown(cancel_futures=True)

    def _look_up(self, flow: Flow) -> None:
        with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
            model = answer_of(flow).model or flow.request.prompt.model
            if model and (model, flow.upstream) not in self._models:
                self._models.add((model, flow.upstream))
                # With -P, no module is imported from the user's folder.
                subprocess.run(
                    [sys.executable, "-P", "-m", __name__, model, flow.upstream],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_MOST_SECONDS,
                    check=False,
                )


if __name__ == "__main__":
    Prices().tariff_of(Sale(sys.argv[1], upstream=sys.argv[2]))
