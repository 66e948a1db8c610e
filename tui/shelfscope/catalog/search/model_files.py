"""Where the embedding model is. Only `fetch` touches the network."""

import os
from importlib.util import find_spec

from shelfscope.base.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.own_folders import in_cache

MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
INSTALL = "Install shelfscope with its extra: pip install 'shelfscope[semantic]'."


class Progress:
    """How far the embedding that is under way has come. Setting `is_abandoned` ends it."""

    done = total = 0
    is_abandoned = False


def default_folder() -> str:
    """SHELFSCOPE_MODEL, or a folder in the user's cache."""
    default = in_cache("model")
    return os.path.expanduser(os.environ.get("SHELFSCOPE_MODEL") or default)


def weights_in(folder: str) -> str | None:
    """The ONNX file, if the folder holds a whole model."""
    files = (os.path.join(folder, name) for name in _WEIGHTS)
    return (
        next(filter(os.path.isfile, files), None)
        if os.path.isfile(os.path.join(folder, TOKENIZER))
        else None
    )


def is_installed() -> bool:
    """Whether the extra is, without importing it."""
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


def fetch() -> str:
    """Download the model, and return its folder. Raises an AxError."""
    if not is_installed():
        raise AxError(
            E_TOOL_UNAVAILABLE, "fetch the model", "the extra `semantic` is missing", INSTALL
        )
    from huggingface_hub import hf_hub_download

    try:
        for name in (_WEIGHTS[0], TOKENIZER):
            hf_hub_download(MODEL, name, local_dir=default_folder())
    except Exception as error:
        recovery = (
            "Check the network, or name a folder that holds the model as `model` in [catalog]."
        )
        raise AxError(E_TOOL_UNAVAILABLE, f"fetch {MODEL}", str(error), recovery) from None
    return default_folder()
