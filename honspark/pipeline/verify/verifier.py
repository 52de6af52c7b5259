"""The verifier: runs the fine-tuned transformer with ONNX Runtime, block by block, until its answer is clear."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from honspark.checklists import HEADS
from honspark.pipeline.score.evidence import QuoteContext
from honspark.pipeline.score.model import VERIFIER_GRAPH_PATHS, DetectorModel
from honspark.pipeline.verify.pretrained import PretrainedVocabulary, load_vocabulary

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

    from honspark.pipeline.verify.encoding import InputEncoder

_MARGIN_FACTORS = (1.0, 0.6, 0.25, 0.0)  # of `ExitRule.margin`, for each block: a later one errs less
_BLOCK_WEIGHT = 0.65  # in the moving average of the blocks' logits, which is more accurate than the last alone
_CACHE_SIZE = 8192  # sites share templates, policies and syndicated articles


class ExitRule(NamedTuple):
    """The verifier stops after the first block that leaves both logits far enough from their thresholds."""

    evidence_threshold: float
    proof_threshold: float
    margin: float  # in logits


class Verifier:
    """Pickles to its weights, for broadcast. Each process creates a block's inference session on first use."""

    def __init__(self, graphs: Sequence[bytes], vocabulary: PretrainedVocabulary) -> None:
        self._graphs, self._vocabulary = graphs, vocabulary
        self._get_session = cache(lambda index: _create_session(graphs[index]))
        self._get_logits = lru_cache(_CACHE_SIZE)(self._run_blocks)

    def __reduce__(self) -> tuple[type, tuple]:
        return Verifier, (self._graphs, self._vocabulary)

    def compute_logits(self, head: str, quote: str, context: Sequence[str], rule: ExitRule) -> np.ndarray:
        """Return two logits: that `quote` in its `context` is evidence for `head`, and that it is a proof by itself.

        A logit is precise only near its threshold in `rule`. The proof for the head `claim` is of justifiability.
        """
        return self._get_logits(head, quote, tuple(context), rule)

    def load_sessions(self) -> None:
        """Load the tokenizer and every block now, instead of on first use."""
        self._encoder.encode_input("", QuoteContext())
        for index in range(len(self._graphs)):
            self._get_session(index)

    def _run_blocks(self, head: str, quote: str, context: tuple[str, ...], rule: ExitRule) -> np.ndarray:
        # One input at a time: dynamic quantization scales by the whole batch, so batching would change results.
        rows, segments = self._encoder.encode_input(quote, context)
        states = self._vocabulary.get_embeddings(rows)[None]
        logits = np.zeros(2, np.float32)
        columns = [HEADS.index(head), len(HEADS) + HEADS.index("justifiability" if head == "claim" else head)]
        for index, factor in enumerate(_MARGIN_FACTORS):
            states, outputs = self._get_session(index).run(None, {"states": states, "segments": np.array([segments])})
            logits += (_BLOCK_WEIGHT if index else 1) * (outputs[0, columns] - logits)
            if np.abs(logits - rule[:2]).min() >= factor * rule.margin:
                break
        return logits

    @cached_property
    def _encoder(self) -> InputEncoder:
        from honspark.pipeline.verify.encoding import InputEncoder

        return InputEncoder(self._vocabulary)


def _create_session(graph: bytes) -> InferenceSession:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Spark spreads the sites over the cores
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


@cache
def load_verifier(pretrained_directory: str | None) -> Verifier:
    """Return the shipped verifier. The first call on a machine downloads the pretrained embeddings."""
    return Verifier([path.read_bytes() for path in VERIFIER_GRAPH_PATHS], load_vocabulary(pretrained_directory))


def attach_verifier(model: DetectorModel) -> DetectorModel:
    """Return `model` with its verifier loaded, so that executors receive the weights instead of downloading them."""
    if model.verifier or not model.verification:
        return model
    return replace(model, verifier=load_verifier(model.pretrained_directory))
