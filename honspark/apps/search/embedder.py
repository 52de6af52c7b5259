"""An optional sentence-embedding model in ONNX format."""

from functools import cache
from pathlib import Path

import numpy as np

from honspark.apps.search.vector_space import normalize_vectors
from honspark.core.model_hub import limit_hub_timeouts
from honspark.errors import HonsparkError, UsageError

_GRAPH_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256
_MAX_CHARACTERS = 3000
_MISSING_EXTRA_MESSAGE = "An embedder needs more packages. Run `pip install 'honspark[semantic]'`."


class Embedder:
    def __init__(self, directory: Path) -> None:
        import onnxruntime

        try:
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise HonsparkError(_MISSING_EXTRA_MESSAGE) from error
        graph = next((directory / name for name in _GRAPH_FILES if (directory / name).is_file()), None)
        if graph is None or not (directory / "tokenizer.json").is_file():
            raise UsageError(
                f"{directory} is not an embedding model. It needs tokenizer.json and {' or '.join(_GRAPH_FILES)}."
            )
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Spark spreads pages over cores
        try:
            self._session = onnxruntime.InferenceSession(str(graph), options)
            tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        except Exception as error:  # neither library has a class of its own that covers a bad file
            raise UsageError(f"Cannot load the model in {directory} ({error}). Download it again.") from error
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._inputs = [model_input.name for model_input in self._session.get_inputs()]

    def embed_text(self, text: str) -> np.ndarray:
        """Return the mean-pooled unit vector of `text`."""
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return normalize_vectors(
            self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0].mean(axis=0)
        )


@cache
def load_embedder(directory: str) -> Embedder:
    return Embedder(Path(directory))


def locate_embedder(name: str) -> str:
    """Return the directory of the model `name`. If it is not a local directory, download it from Hugging Face."""
    if (directory := Path(name).expanduser()).is_dir():
        return str(directory.resolve())
    from huggingface_hub import snapshot_download

    limit_hub_timeouts()
    try:
        for graph in _GRAPH_FILES:
            directory = Path(snapshot_download(name, allow_patterns=["tokenizer.json", graph]))
            if (directory / graph).is_file():
                break
    except Exception as error:  # the client raises the exceptions of several HTTP libraries
        reason = str(error).partition("\n")[0]
        raise UsageError(f"{name} is not a directory, and cannot be downloaded ({reason}). Check the name.") from error
    return str(directory)
