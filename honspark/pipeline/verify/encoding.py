"""Turn a quote and its context into the verifier's input, in the same way for training and for inference."""

from collections.abc import Sequence

from sentencepiece import SentencePieceProcessor

from honspark.core.text import QUOTE_GAP
from honspark.pipeline.score.evidence import QuoteContext
from honspark.pipeline.verify.pretrained import END_ROW, START_ROW, UNKNOWN_ROW, PretrainedVocabulary

_MAX_QUOTE_TOKENS = 118
_MIN_FIRST_PART_TOKENS = 70  # of a quote in two parts, such as a claim and its distant source
_CONTEXT_SLICES = {
    "zone": slice(14),
    "page": slice(14),
    "heading": slice(10),
    "before": slice(-20, None),
    "after": slice(14),
}
MAX_TOKEN_COUNT = 192


class InputEncoder:
    def __init__(self, vocabulary: PretrainedVocabulary) -> None:
        self._tokenizer = SentencePieceProcessor(model_proto=vocabulary.tokenizer_model.tobytes())

    def encode_input(self, quote: str, context: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return each token's embedding row and segment: 0 for `quote`, and from 1 for the fields of `context`."""
        first_part, gap, last_part = quote.partition(QUOTE_GAP)
        last_rows = self._encode_text(gap + last_part)
        first_rows = self._encode_text(first_part)[: max(_MIN_FIRST_PART_TOKENS, _MAX_QUOTE_TOKENS - len(last_rows))]
        rows = [START_ROW, *(first_rows + last_rows)[:_MAX_QUOTE_TOKENS], END_ROW]
        segments = [0] * len(rows)
        for segment, (name, text) in enumerate(zip(QuoteContext._fields, context, strict=True), 1):
            rows += self._encode_text(text)[_CONTEXT_SLICES[name]]
            segments += [segment] * (len(rows) - len(segments))
        return rows, segments

    def _encode_text(self, text: str) -> list[int]:
        token_ids = self._tokenizer.encode(text.encode(errors="replace").decode())
        return [token_id + 1 if token_id else UNKNOWN_ROW for token_id in token_ids]
