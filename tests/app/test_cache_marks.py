from textual.app import App

from shelfscope.app.panes.runs.prompt_view import PromptView, TurnPrompt
from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.caching import with_cache_marks
from shelfscope.prompts.context import Context, Evidence
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.sections import sections


async def test_the_prompt_view_shows_each_mark_even_on_folded_tools():
    tool = SentTool("stock", "", '{"name":"stock"}', pointer="/tools/0", cache_mark="1h")
    request = Request((Block("system", "Be brief.", cache_mark="5m"), Block("user", "Hi")), (tool,))
    context = Context("requests", "The prompt", None, Evidence.RECORDED, attribute(request))
    app, view = App(), PromptView()
    async with app.run_test():
        await app.mount(view)
        view.take(TurnPrompt(sections(with_cache_marks(context, request))), "")
        assert [row.text for row in view.items if row.source is None] == [
            "+ 1 tool · cache mark, 1h",
            "+ system prompt · cache mark, 5m",
            "− user",
        ]
