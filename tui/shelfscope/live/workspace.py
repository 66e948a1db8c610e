"""A workspace that is built again whenever its files change."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.base.errors import AxError
from shelfscope.base.log import log
from shelfscope.hosts import registry
from shelfscope.live.watcher import Watcher
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import Closed, FileCache
from shelfscope.sources.formats.toml_text import ConfigError
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Options, ServerListing, Snapshot
from shelfscope.sources.workspace import Workspace, read_workspace

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder
    from shelfscope.hosts.environment import HostEnvironment


@dataclass(frozen=True)
class BuildResult:
    """The state after a rebuild. While `broken` is set, `snapshot` is the last good one, if any."""

    snapshot: Snapshot | None = None
    change: Change | None = None
    held: bool = False
    broken: AxError | None = None
    degraded: str | None = None
    took_ms: float = 0.0
    host: "HostBuilder | None" = None

    @property
    def cannot_open(self) -> AxError | None:
        """An error in the options, which no save could fix."""
        return None if self.snapshot or isinstance(self.broken, ConfigError) else self.broken


class LiveWorkspace:
    """One thread at a time iterates `rebuilds`. The other methods may be called from any thread."""

    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        building: str | None,
        servers: Sequence[ServerSpec] = (),
    ) -> None:
        self.idle, self._servers = threading.Event(), servers
        self._paths, self._options, self._building = paths, options, building
        self._live: Mapping[str, ServerListing] = {}
        self._cache = FileCache(is_watched=True)
        self._jobs: queue.SimpleQueue[set[str] | Callable[[], None]] = queue.SimpleQueue()
        self._jobs.put(self._reload)
        self._watcher = Watcher(self._cache, self._jobs.put)
        self._built = BuildResult()
        self._roots = list(paths)
        self._baseline: Snapshot | None = None
        self._started = 0.0
        self._host: tuple[str, HostEnvironment] | None = None

    @property
    def paths_seen(self) -> int:
        return len(self._cache.stamps)

    def rebuilds(self) -> Iterator[BuildResult]:
        """Each new state, until `close`. After an exception it can be called again."""
        told = None
        with contextlib.suppress(Closed):
            while not self._cache.closed:
                self._step()
                if self._built is not told:
                    told = self._built
                    yield told
                    self._roots = self._roots_to_watch()
                self._watcher.watch(self._roots)
        self._watcher.close()

    def close(self) -> None:
        self._cache.closed = True
        self._jobs.put(set())
        self.idle.set()

    def set_options(self, options: Options) -> None:
        """Changing the options is not an edit, so the baseline is rebuilt with them too."""

        def job() -> None:
            self._options = options
            if self._built.snapshot:
                with contextlib.suppress(AxError):
                    self._take(assemble(self._built.snapshot.workspace, options, self._live))

        self._jobs.put(job)

    def set_building(self, building: str) -> None:
        def job() -> None:
            self._building, self._baseline, self._built = (
                building,
                None,
                BuildResult(host=self._built.host),
            )
            self._reload()

        self._jobs.put(job)

    def set_host(self, name: str | None, host_env: "HostEnvironment") -> None:
        """Predict this host's context with each rebuild. None turns that off."""

        def job() -> None:
            self._host = (name, host_env._replace(cache=self._cache)) if name else None
            self._reload()

        self._jobs.put(job)

    def set_live(self, live: Mapping[str, ServerListing]) -> None:
        def job() -> None:
            if live != self._live:
                self._live = live
                self._reload()

        self._jobs.put(job)

    def hold(self, held: bool) -> None:
        """While held, every rebuild is compared with this one, and not with the one before it."""

        def job() -> None:
            snapshot, self._built = self._built.snapshot, replace(self._built, held=held)
            if held:
                self._baseline = snapshot
            if snapshot:
                self._take(snapshot)

        self._jobs.put(job)

    def _step(self) -> None:
        jobs = []
        if self._watcher.degraded == self._built.degraded:
            with contextlib.suppress(queue.Empty):
                jobs.append(self._jobs.get(timeout=self._watcher.until_sweep()))
        self._started = time.perf_counter()
        while not self._jobs.empty():
            jobs.append(self._jobs.get())
        events = {path for job in jobs if isinstance(job, set) for path in job}
        changed = bool(events) and self._watcher.apply_events(events)
        # Poll even if events keep arriving.
        if not changed and not self._watcher.until_sweep() and self._cache.stamps:
            changed = self._watcher.sweep(lambda: not events and not self._jobs.empty())
            self._started = time.perf_counter()
        self.idle.clear()
        try:
            if changed:
                self._reload()
            for job in jobs:
                if not isinstance(job, set):
                    job()
        finally:
            self.idle.set()
        if self._watcher.degraded != self._built.degraded:
            self._built = replace(self._built, degraded=self._watcher.degraded)

    def _roots_to_watch(self) -> list[str]:
        roots = list(self._paths)
        if self._built.snapshot:
            roots += self._built.snapshot.plan.roots
        if self._host:
            name, host_env = self._host
            # A home folder is too large to watch, so polling notices the files in it.
            roots += [host_env.folder] * (host_env.folder != host_env.home)
            roots += registry.host(name).skill_roots(host_env)
        return roots

    def _predict(self) -> None:
        before, host = self._built.host, None
        if self._host:
            from shelfscope.analysis.builders.host import HostBuilder

            host = HostBuilder.from_files(*self._host)
            if before and (before.name, before.prediction) == (host.name, host.prediction):
                return
        if host or before:
            self._built = replace(self._built, host=host and host.after(before))

    def _read(self) -> Workspace:
        workspace = read_workspace(self._cache, self._paths, registry.host_files(), self._building)
        # The Console can call the host's servers too.
        hosts_own = self._built.host.prediction.servers if self._built.host else ()
        return workspace.with_servers([*self._servers, *(s for s in hosts_own if not s.off)])

    def _reload(self) -> None:
        previous = self._built.snapshot
        self._predict()
        try:
            workspace = self._read()
            if previous and self._options.mode not in workspace.plan.modes:
                self._options = self._options._replace(mode="work")
            if previous and (workspace, self._live) == (previous.workspace, previous.live):
                if self._built.broken:
                    self._built = replace(self._built, broken=None)
                return
            snapshot = assemble(workspace, self._options, self._live)
        except AxError as error:
            self._built = replace(self._built, broken=error)
            return
        if not self._built.held:
            self._baseline = previous
        self._built = replace(self._built, broken=None)
        self._take(snapshot)

    def _take(self, snapshot: Snapshot) -> None:
        old = self._baseline
        if old and old.options != snapshot.options:
            try:
                old = self._baseline = assemble(old.workspace, snapshot.options, old.live)
            except AxError:
                old = None
        change = compare(catalog_context(old), catalog_context(snapshot)) if old else None
        took_ms = (time.perf_counter() - self._started) * 1000
        log.debug("built %r in %.1f ms", snapshot, took_ms)
        self._built = replace(self._built, snapshot=snapshot, change=change, took_ms=took_ms)
