"""What a message is tried on: the Catalog's prompt at an endpoint, or a real host."""

import contextlib
import json
from typing import NamedTuple

from blake3 import blake3

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.changes.compare import texts_by_title
from shelfscope.base.errors import AxError
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials.catalog_trial import Watcher, catalog_sampler, first_request
from shelfscope.trials.endpoint import Endpoint
from shelfscope.trials.on_host.host_trial import HostSampler
from shelfscope.trials.samples import Judge, Trial, take_samples
from shelfscope.trials.sender import Sender

HOST_NOTICE = (
    "The host's hooks run and its servers start. The model may read files, which then go to its "
    "provider with their secrets hidden. No call that acts reaches the host."
)
_UNWATCHED = Watcher()
_UNJUDGED = Judge()


class OnCatalog(NamedTuple):
    """The Catalog, and the endpoint that gets its prompt."""

    snapshot: Snapshot
    to: Endpoint

    @property
    def model(self) -> str:
        return f"{self.to.format}:{self.to.model}"

    def digest(self) -> str:
        """Changes with the prompt, and with anything that `describe` could answer."""
        view, request = self.snapshot.view, first_request(self.snapshot, "", self.model)
        return _digest([self.to.base_url, request[:3], view.listed, view.settings.ranking])

    async def run(
        self,
        trial: Trial,
        message: str,
        sizes: tuple[int, int],
        sender: Sender,
        watcher: Watcher = _UNWATCHED,
        judge: Judge = _UNJUDGED,
    ) -> None:
        """`sizes` are the samples to take, and the most steps in each."""
        async with catalog_sampler(
            self.snapshot, message, self.to, sizes[1], sender, watcher
        ) as take:
            await take_samples(trial, take, sizes[0])


class OnHost(NamedTuple):
    """A host, with the user's own settings and sign-in."""

    builder: HostBuilder

    @property
    def model(self) -> str:
        return self.builder.host_env.model or self.builder.context.model or ""

    def digest(self) -> str:
        """Of the prompt that it sends a stand-in, less its dates and ids, or of the files."""
        builder = self.builder
        with contextlib.suppress(AxError):
            builder = builder.asked()
        context = builder.context
        entries = [(entry.name, entry.disclosure) for entry in context.entries]
        return _digest([builder.name, self.model, context.model, texts_by_title(context), entries])

    async def run(
        self,
        trial: Trial,
        message: str,
        sizes: tuple[int, int],
        sender: Sender,
        watcher: Watcher = _UNWATCHED,
        judge: Judge = _UNJUDGED,
    ) -> None:
        """Take the samples. One goes on past a skill that `judge` does not name.

        A host's response is held whole, so there is nothing to watch.
        """
        sampler = HostSampler(self.builder, message, sizes[1], sender, judge)
        await take_samples(trial, sampler, sizes[0])
        trial.model = sampler.model or trial.model


Subject = OnCatalog | OnHost


def _digest(value: object) -> str:
    return blake3(json.dumps(value, default=repr).encode()).hexdigest(16)
