import asyncio
import contextlib
import time

from shelfscope.app.main import Shelfscope
from shelfscope.app.start import Start
from shelfscope.app.workers import RESTARTED
from shelfscope.sources.snapshot import Options


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.press = app, pilot, pilot.press

    @property
    def state(self):
        return self.app.state

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, test):
        end = time.monotonic() + 30
        while not (result := test()):
            assert time.monotonic() < end, f"it never happened:\n{self.screen}"
            await asyncio.sleep(0.02)
        await self.pilot.pause()
        return result

    async def sees(self, *texts):
        return await self.until(lambda: all(text in self.screen for text in texts))

    async def settles(self):
        """Waits until only the workers that never end are left, and the screen shows their work."""
        await self.pilot.pause()
        await self.until(lambda: all(worker.group == RESTARTED for worker in self.app.workers))

    async def send(self, line):
        console = self.app.pane
        count, console.prompt.text = len(console.history), line
        await self.press("enter")
        return await self.answered(count)

    async def answered(self, count):
        console = self.app.pane
        await self.until(lambda: console.history[count:] and not console.check_action("cancel", ()))
        return console.history[count].attempt

    async def open_run(self, about):
        """Goes to the Runs pane, and opens the run whose first message starts with `about`."""
        pane = await self.app.show_pane("runs")
        await self.until(lambda: pane.show_run(lambda run: run.about.startswith(about)))
        await self.until(lambda: pane.run_view.found.run)

    async def select(self, label):
        self.app.list.select(label)
        await self.pilot.pause()


@contextlib.asynccontextmanager
async def opening(path, size=(140, 40), **options):
    app = Shelfscope(Start((str(path),), Options(), **options))
    with contextlib.closing(app.controllers.workspace.live):
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Driver(app, pilot)


@contextlib.asynccontextmanager
async def running(path, size=(140, 40), **options):
    async with opening(path, size, **options) as driver:
        await driver.until(lambda: driver.state.is_ready or driver.state.built.broken)
        yield driver
