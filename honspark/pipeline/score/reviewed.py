"""Recognize the texts that `honspark train` was given, on which the verifier must not overrule the adapted model."""

import re
import zlib
from collections.abc import Sequence

_MIN_SHARED_WORD_SHARE = 0.7


def hash_words(text: str) -> list[int]:
    """Return the sorted hashes of the distinct words of `text`."""
    return sorted({zlib.crc32(word.encode()) for word in re.findall(r"\w+", text.casefold())})


def is_reviewed(extract_hashes: Sequence[Sequence[int]], quote: str) -> bool:
    """Return whether `quote` holds most words of an extract, given the `hash_words` of each extract."""
    if not extract_hashes:
        return False
    words = set(hash_words(quote))
    return any(len(words.intersection(hashes)) > _MIN_SHARED_WORD_SHARE * len(hashes) for hashes in extract_hashes)
