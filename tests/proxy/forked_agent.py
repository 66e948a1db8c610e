"""An agent on the real SDKs, which weighs bags until the model stops asking.

Usage: forked_agent.py FORMAT SYSTEM_PROMPT [stream]. Its tool appends to the file `weighed`.
"""

import sys
import time

wire, prompt, *flags = sys.argv[1:]
is_streamed = "stream" in flags
QUESTION = "Weigh the bags."
SCHEMA = {"type": "object", "properties": {}}
TOOL = {"name": "weigh", "description": f"Weighs a bag. {prompt}"}


def system():
    return f"{prompt}\nTime: {time.time()}"


def weigh():
    with open("weighed", "a") as file:
        file.write("x")
    return "2 kg"


def with_anthropic():
    import anthropic

    client, messages = anthropic.Anthropic(), [{"role": "user", "content": QUESTION}]
    while True:
        body = {"model": "claude-haiku-4-5", "max_tokens": 99, "system": system()}
        body |= {"messages": messages, "tools": [TOOL | {"input_schema": SCHEMA}]}
        if is_streamed:
            with client.messages.stream(**body) as stream:
                (block,) = stream.get_final_message().content
        else:
            (block,) = client.messages.create(**body).content
        if block.type == "text":
            return block.text
        call = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
        result = {"type": "tool_result", "tool_use_id": block.id, "content": weigh()}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]


def with_chat():
    import openai

    client, messages = openai.OpenAI(), [{"role": "user", "content": QUESTION}]
    while True:
        body = {"model": "gpt-4o", "messages": [{"role": "system", "content": system()}, *messages]}
        body["tools"] = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
        if is_streamed:
            with client.chat.completions.stream(**body) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**body).choices[0].message
        if not message.tool_calls:
            return message.content
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": weigh()}
        messages += [message.model_dump(exclude_none=True), result]


def with_responses():
    import openai

    client = openai.OpenAI()
    body = {"model": "gpt-4o", "tools": [TOOL | {"type": "function", "parameters": SCHEMA}]}
    body["input"] = [{"role": "user", "content": QUESTION}]
    if wire == "held-prompt":
        body["input"].insert(0, {"role": "developer", "content": system()})
    while True:
        if wire == "responses":
            body["instructions"] = system()
        if is_streamed:
            response = list(client.responses.create(**body, stream=True))[-1].response
        else:
            response = client.responses.create(**body)
        if response.output_text:
            return response.output_text
        result = {"type": "function_call_output", "call_id": response.output[0].call_id}
        body |= {"previous_response_id": response.id, "input": [result | {"output": weigh()}]}


def with_gemini():
    from google import genai

    client, contents = genai.Client(), [{"role": "user", "parts": [{"text": QUESTION}]}]
    while True:
        config = {"system_instruction": system(), "tools": [{"function_declarations": [TOOL]}]}
        body = {"model": "gemini-2.5-flash", "contents": contents, "config": config}
        if is_streamed:
            response = next(iter(list(client.models.generate_content_stream(**body))))
        else:
            response = client.models.generate_content(**body)
        if not response.function_calls:
            return response.text
        result = {"function_response": {"name": "weigh", "response": {"output": weigh()}}}
        contents += [response.candidates[0].content, {"role": "user", "parts": [result]}]


AGENTS = {"anthropic": with_anthropic, "chat": with_chat, "gemini": with_gemini}
print(AGENTS.get(wire, with_responses)())
