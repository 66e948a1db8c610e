"""Tells from its text whether a tool's result reports a failure."""

import re

# OpenAI's formats have no flag for a failed call, so frameworks say so in the result's first words.
_ERROR_START = re.compile(
    r'Error( \w+ \w+|: )|Traceback \(most|An error occurred while running|\{"error": ?["{]'
    r"|(?s:.*?)^(Process exited with|Exit) code:? [1-9]",
    re.MULTILINE,
)


def reads_as_failure(text: str) -> bool:
    return bool(_ERROR_START.match(text, 0, 300)) or text.endswith("Fix the errors and try again.")
