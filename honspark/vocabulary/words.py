"""Word normalization that ignores case, accents and plural endings.

A stemmer would conflate too much: it reduces "organic" to "organ".
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from honspark.core.text import strip_accents
from honspark.languages import LANGUAGES_BY_CODE


@dataclass(frozen=True)
class _WordRules:
    """The keys of a language's `vocabulary.toml`."""

    plural_rules: Sequence[tuple[str, str]] = ()
    encoding: str = "cp1252"
    distinct_letters: str = ""


_RULES = {code: language.load_data("vocabulary", _WordRules) for code, language in LANGUAGES_BY_CODE.items()}
_FOLDABLE = re.compile(rf"[^\x00-\x7f{''.join(rules.distinct_letters for rules in _RULES.values())}]+")
_LIGATURES = str.maketrans({"œ": "oe", "æ": "ae"})
_MAX_CACHE_SIZE = 500_000


def fold_text(text: str) -> str:
    """Return `text` case-folded and in NFD, without accents other than those of the `distinct_letters`."""
    if text.isascii():
        return text.lower()
    folded = _FOLDABLE.sub(lambda match: strip_accents(match[0]), unicodedata.normalize("NFC", text.casefold()))
    return unicodedata.normalize("NFD", folded).translate(_LIGATURES)


LANGUAGE_ALIASES = {
    code: (language.name, language.native_name, *language.iso_639_2) for code, language in LANGUAGES_BY_CODE.items()
}
_CODES_BY_ALIAS = {fold_text(alias): code for code, aliases in LANGUAGE_ALIASES.items() for alias in (code, *aliases)}


def parse_language_code(name: str) -> str:
    """Return the code for a `name` such as `fr`, `fr-CA`, `FRE` or `French`, or "" if it is not supported."""
    return _CODES_BY_ALIAS.get(fold_text(name).partition("-")[0], "")


class WordNormalizer(dict[bytes, str]):
    """A cache that maps the encoded words of one language to their lookup keys."""

    def __init__(self, language: str) -> None:
        rules = _RULES.get(language, _WordRules())
        self.encoding = rules.encoding
        self._plural_rules = [(re.compile(pattern), replacement) for pattern, replacement in rules.plural_rules]
        self._punctuation_table = bytes(
            byte if bytes([byte]).decode(self.encoding, "ignore").isalnum() else ord(" ") for byte in range(256)
        )

    def encode_text(self, text: str) -> bytes:
        """Return one byte per character of `text`, with a space for each that is not alphanumeric.

        Offsets are preserved, and the result splits five times faster than a regular expression does.
        """
        return text.encode(self.encoding, "replace").translate(self._punctuation_table)

    def __missing__(self, word: bytes) -> str:
        key = word.decode().lower() if word.isascii() else fold_text(word.decode(self.encoding))
        for pattern, replacement in self._plural_rules:
            if pattern.search(key):  # much faster than a substitution that changes nothing
                key = pattern.sub(replacement, key)
        if len(self) >= _MAX_CACHE_SIZE:
            self.clear()
        self[word] = key
        return key
