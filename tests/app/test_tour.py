from tests.app.driver import running


async def test_each_step_of_the_tour_shows_at_80_by_24(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("PAGER_LOG", str(tmp_path / "pages.log"))
    async with running(sample, (80, 24), demo=str(sample / "hosts")) as ui:
        await ui.sees("the Catalog", "16 one line · 1 name only · 8 only counted", "> next")
        for key, *texts in (
            (">", "1/13", "- skill postmortem"),
            (">", "2/13", "db-migration"),
            (">", "3/13", "deploy_rollback"),
            (">", "Connect pager?"),
            ("y", "4/13"),
            (">", "Really run pager_page?"),
            ("y", "5/13", "granted"),
            (">", "6/13", "duplicate"),
            (">", "7/13", "carried for 22 turns"),
            (">", "8/13", "agent/agent.py:22"),
            (">", "9/13", "rules.md:7", "close it out"),
            (">", "10/13", "edited", "cancel_order 5/5", "create_replacement 5/5"),
            (">", "11/13", "a scripted model", "(no call) 4/5", "describe granted"),
            (">", "12/13", "changelog 0/5 → 5/5"),
            (">", "13/13", "Claude Code"),
        ):
            await ui.press(key)
            await ui.sees(*texts)
    assert len((tmp_path / "pages.log").read_text().splitlines()) == 1


async def test_the_demos_help_has_the_apps_keys_and_the_tours(sample):
    async with running(sample, (100, 60), demo=str(sample / "hosts")) as ui:
        await ui.press("question_mark")
        await ui.sees("Everywhere", "Switch between the Catalog and each host", "tour's next step")


async def test_the_tour_claims_no_retry_of_a_page_that_was_declined(sample):
    async with running(sample, (80, 24), demo=str(sample / "hosts")) as ui:
        ui.app.tour.steps_done = 3
        for key, text in (
            (">", "Connect pager?"),
            ("n", "4/13"),
            (">", "5/13"),
            (">", "No page was"),
        ):
            await ui.press(key)
            await ui.sees(text)
