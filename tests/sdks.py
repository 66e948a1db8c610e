"""One question to a server of ours through each provider's SDK.

Each function gives `(text, calls, tokens sent, tokens received)` as the SDK read them.
"""

import base64
import json

import anthropic
import openai
from google import genai
from google.genai import types

KEY = "placeholder-key-0123456789"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
_PNG = base64.b64encode(PIXEL).decode()
_URL = f"data:image/png;base64,{_PNG}"
_TOOL = {"name": "weigh", "description": "Weighs an item."}


def ask_anthropic(url, is_streamed):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": _PNG}}
    arguments = {
        "model": "m1",
        "max_tokens": 100,
        "system": "Be brief.",
        "tools": [_TOOL | {"input_schema": SCHEMA}],
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Weigh this."}, image]}],
    }
    with anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0) as client:
        if is_streamed:
            with client.messages.stream(**arguments) as stream:
                message = stream.get_final_message()
        else:
            message = client.messages.create(**arguments)
    text, *calls = message.content
    sent = message.usage.input_tokens + message.usage.cache_read_input_tokens
    return text.text, [(c.name, c.input) for c in calls], sent, message.usage.output_tokens


def ask_chat(url, is_streamed):
    content = [
        {"type": "text", "text": "Weigh this."},
        {"type": "image_url", "image_url": {"url": _URL}},
    ]
    arguments = {
        "model": "m1",
        "tools": [{"type": "function", "function": _TOOL | {"parameters": SCHEMA}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": content},
        ],
    }
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0) as client:
        if is_streamed:
            with client.chat.completions.stream(**arguments) as stream:
                completion = stream.get_final_completion()
        else:
            completion = client.chat.completions.create(**arguments)
    message, usage = completion.choices[0].message, completion.usage
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    return message.content, calls, usage.prompt_tokens, usage.completion_tokens


def ask_responses(url, is_streamed):
    content = [
        {"type": "input_text", "text": "Weigh this."},
        {"type": "input_image", "image_url": _URL},
    ]
    arguments = {
        "model": "m1",
        "instructions": "Be brief.",
        "tools": [_TOOL | {"type": "function", "parameters": SCHEMA}],
        "input": [{"role": "user", "content": content}],
    }
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0) as client:
        if is_streamed:
            with client.responses.stream(**arguments) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.create(**arguments)
    items = [item for item in response.output if item.type == "function_call"]
    calls = [(item.name, json.loads(item.arguments)) for item in items]
    return response.output_text, calls, response.usage.input_tokens, response.usage.output_tokens


def ask_gemini(url, is_streamed):
    tool = types.FunctionDeclaration(**_TOOL, parameters_json_schema=SCHEMA)
    arguments = {
        "model": "m1",
        "contents": ["Weigh this.", types.Part.from_bytes(data=PIXEL, mime_type="image/png")],
        "config": {"system_instruction": "Be brief.", "tools": [{"function_declarations": [tool]}]},
    }
    with genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": url}) as client:
        if is_streamed:
            chunks = list(client.models.generate_content_stream(**arguments))
        else:
            chunks = [client.models.generate_content(**arguments)]
    parts = [part for chunk in chunks for part in chunk.parts or ()]
    calls = [(p.function_call.name, p.function_call.args) for p in parts if p.function_call]
    usage = chunks[-1].usage_metadata
    text = "".join(part.text or "" for part in parts)
    return text, calls, usage.prompt_token_count, usage.candidates_token_count


ASK = {
    "anthropic": ask_anthropic,
    "openai": ask_chat,
    "openai-responses": ask_responses,
    "gemini": ask_gemini,
}
