"""Finds model providers' keys among variables, so that a replay or a stand-in can withhold them."""

import re
from collections.abc import Mapping

from shelfscope.hosts.common import PLACEHOLDER_KEY
from shelfscope.proxy.key_owners import KEY_STARTS

_ALWAYS_SET = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
_PROVIDERS = (
    "AI21|AI_GATEWAY|AIML|ANTHROPIC|ANYSCALE|AZURE_AI|AZURE_INFERENCE|BASETEN|BEDROCK|CEREBRAS"
    "|CLAUDE|CODESTRAL|CODEX|COHERE|COPILOT|DASHSCOPE|DEEPINFRA|DEEPSEEK|FEATHERLESS|FIREWORKS"
    "|FRIENDLI|GEMINI|GENAI|GENERATIVE_AI|GOOGLE_AI|GROK|GROQ|HUGGINGFACE|HUGGINGFACEHUB"
    "|HUGGING_FACE|HYPERBOLIC|LITELLM|LLAMA_API|LLM|MINIMAX|MISTRAL|MISTRALAI|MOONSHOT|NEBIUS"
    "|NOVITA|NVIDIA|OLLAMA|OPENAI|OPENCODE|OPENROUTER|OPEN_AI|OPEN_ROUTER|PERPLEXITY|PERPLEXITYAI"
    "|PORTKEY|PPLX|PYDANTIC_AI_GATEWAY|QWEN|REPLICATE|REQUESTY|SAMBANOVA|TOGETHER|TOGETHERAI"
    "|VERTEX|VLLM|VOYAGE|WATSONX|XAI|ZAI|ZHIPU|ZHIPUAI"
)
# Google, Azure and AWS issue keys for much else, so only their models' keys are named.
KEY_NAME = (
    rf"(?i)(.*_)?({_PROVIDERS})_(.*_)?((API)?KEY|TOKEN)(_?\d+)?"
    "|(GOOGLE|AZURE|CO|ARK)_API_KEY|AZURE_AD_TOKEN|HF_TOKEN|AWS_BEARER_TOKEN_BEDROCK"
)
_NOT_ONLY_FOR_MODELS = ("Google", "GitHub", "Databricks")
_STARTS = (start for owner, start in KEY_STARTS.items() if owner not in _NOT_ONLY_FOR_MODELS)
KEY_VALUE = rf"({'|'.join(_STARTS)})[\w-]{{20,}}"
_SHORTEST_KEY = 16


def provider_keys(*sources: Mapping[str, str]) -> set[str]:
    """The variables that hold a provider's key: by their name, by its form, or as a copy of one."""
    pairs = [pair for source in sources for pair in source.items()]
    keys = [
        (name, value)
        for name, value in pairs
        if re.fullmatch(KEY_NAME, name) or re.fullmatch(KEY_VALUE, value)
    ]
    # A setting such as LLM_MAX_TOKEN=4000 is named like a key.
    names = {name for name, value in keys if value and not value.isdigit()}
    values = {value for _, value in keys if len(value) >= _SHORTEST_KEY}
    return names | {name for name, value in pairs if value in values}


def placeholder_keys(*sources: Mapping[str, str]) -> dict[str, str]:
    """Replaces every provider's key, so that a request that escapes us cannot be billed."""
    names = (*_ALWAYS_SET, *sorted(provider_keys(*sources)))
    # The OpenAI Agents SDK would upload its traces.
    return {**dict.fromkeys(names, PLACEHOLDER_KEY), "OPENAI_AGENTS_DISABLE_TRACING": "1"}
