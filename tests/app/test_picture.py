import pytest
from rich.cells import cell_len
from rich.console import Console

from shelfscope.app.opening.picture import picture
from shelfscope.app.tour import Demo
from tests.app.driver import running
from tests.helpers import tool

SIZES = [(80, 24), (112, 15), (140, 40), (203, 57)]


def cells(line):
    """Each cell's character and looks. A space has no looks but its background."""
    found = []
    for text, style, _ in line:
        for character in text:
            looks = character != " " and (style.color.triplet, bool(style.bold), bool(style.italic))
            found.append((character, style.bgcolor.triplet, looks))
            found += [found[-1]] * (cell_len(character) - 1)
    return found


def later_cells(app):
    """Where the app adds to the picture."""
    widgets = list(app.query("Header, #tabs, #hints"))
    widgets += [v.vertical_scrollbar for v in app.query("LineView") if v.show_vertical_scrollbar]
    regions = [widget.region for widget in widgets]
    return {(x, y) for r in regions for x in r.column_range for y in r.line_range}


async def assert_the_app_looks_like_its_picture(ui, has_tour=False):
    screen = ui.app.screen
    console = Console(width=screen.size.width, height=screen.size.height)
    drawn = [cells(line) for line in picture(ui.app.reading.state, console, has_tour=has_tour)]

    def words_and_looks(lines):
        later = later_cells(ui.app)
        kept = [
            [cell for x, cell in enumerate(line) if (x, y) not in later]
            for y, line in enumerate(lines)
        ]
        return ["".join(cell[0] for cell in line) for line in kept], kept

    await ui.pilot.pause()
    words, looks = words_and_looks(drawn)
    real_words, real_looks = words_and_looks(map(cells, screen._compositor.render_strips()))
    assert words == real_words
    assert looks == real_looks


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("host", [None, "claude-code"])
async def test_the_picture_of_the_sample_is_the_apps_first_screen(sample, size, host):
    async with running(sample / "hosts/shop" if host else sample, size, host) as ui:
        await assert_the_app_looks_like_its_picture(ui)


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_demos_picture_has_the_tour(sample, size):
    async with running(sample, size, kind=Demo) as ui:
        await assert_the_app_looks_like_its_picture(ui, has_tour=True)


def empty(ws):
    assert not list(ws.path.iterdir())


def only_a_server(ws):
    ws.server()


def a_start_that_is_scrolled_to(ws):
    ws.write("tools.json", [tool(f"t{n}") for n in range(60)])
    ws.config("[mode.work]\ncore = ['*']")
    ws.skill("last")


def awkward_names(ws):
    ws.write("tools.json", [tool("[/b]翻訳する" * 6, "Red \x1b[31m 书\tand more. " * 9)])


def only_a_refused_skill(ws):
    ws.write("a/SKILL.md", b"\xff\x00")


@pytest.mark.parametrize(
    "fill", [empty, only_a_server, a_start_that_is_scrolled_to, awkward_names, only_a_refused_skill]
)
async def test_the_picture_of_an_unusual_workspace_is_the_apps_first_screen(ws, fill):
    fill(ws)
    async with running(ws, (120, 16)) as ui:
        await assert_the_app_looks_like_its_picture(ui)
