"""Read the project's own model-written corpus: labelled passages and page pairs."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from honspark.checklists import DETECTORS, HEADS
from honspark.errors import HonsparkError
from honspark.languages import LANGUAGES

CONTRASTS_TOPIC = "contrasts"
_HEADER = re.compile(r"# (\w+) (/\S*) \| (.+)")
_LINE = re.compile(r"(?:([*+-]) )?(.+)")
_TAG = re.compile(r"<[^>]*>")


@dataclass(frozen=True)
class CorpusExample:
    text: str
    labels: frozenset[str]  # every head that the text meets
    language: str
    topic: str


class ContrastPair(NamedTuple):
    criterion: str
    met: CorpusExample
    not_met: CorpusExample


def read_corpus(directory: Path) -> list[CorpusExample]:
    """Return the examples in the files `directory`/LANGUAGE/TOPIC.txt."""
    paths = sorted(path for language in LANGUAGES for path in (directory / language).glob("*.txt"))
    return [example for path in paths for example in _iter_examples(path, path.parent.name, path.stem)]


def pair_contrasts(examples: Sequence[CorpusExample]) -> list[ContrastPair]:
    """Return the consecutive pairs among the `examples` whose topic is `CONTRASTS_TOPIC`."""
    pairs = []
    for met, not_met in batched((example for example in examples if example.topic == CONTRASTS_TOPIC), 2, strict=True):
        criteria = [name for name in DETECTORS if name in met.labels - not_met.labels]
        if not criteria:
            raise HonsparkError(f"The contrast {met.text!r} must meet a criterion that the next line does not.")
        pairs.append(ContrastPair("justifiability" if "justifiability" in criteria else criteria[0], met, not_met))
    return pairs


def _iter_examples(path: Path, language: str, topic: str) -> Iterator[CorpusExample]:
    for number, line in enumerate(map(str.strip, path.read_text(encoding="utf-8").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        names, _, text = line.partition(" | ")
        labels = frozenset(name.strip() for name in names.split(",")) - {"-"}
        if not text or not labels <= set(HEADS):
            raise HonsparkError(f"{path}, line {number}: write `criterion,criterion | text`, or `- | text`.")
        yield CorpusExample(text, labels, language, topic)


class PagePair(NamedTuple):
    """Two versions of a short page, of which only the first meets `criterion`."""

    criterion: str
    language: str
    path: str  # of the URL
    met: str  # HTML
    not_met: str
    evidence: str  # the text on the first page that meets `criterion`


def read_page_pairs(directory: Path) -> list[PagePair]:
    """Return the pairs in the files `directory`/LANGUAGE.txt, whose format corpus/README.md describes."""
    return [
        _parse_pair(block, path)
        for path in sorted(directory.glob("*.txt"))
        for block in re.split(r"\s*\n(?=# )", path.read_text(encoding="utf-8").strip())
    ]


def _parse_pair(block: str, path: Path) -> PagePair:
    first_line, _, body = block.partition("\n")
    header, lines = _HEADER.fullmatch(first_line), _LINE.findall(body)
    markers = [marker for marker, _ in lines]
    if not header or header[1] not in DETECTORS or markers.count("*") != 1 or "-" not in markers:
        raise HonsparkError(
            f"{path}, pair {first_line!r}: write `# criterion /path | title`, one `* ` line and at least one `- ` line."
        )

    def build_page(*included_markers: str) -> str:
        blocks = (text if text[0] == "<" else f"<p>{text}</p>" for marker, text in lines if marker in included_markers)
        return f'<html lang="{path.stem}"><title>{html.escape(header[3])}</title>{"".join(blocks)}</html>'

    evidence = lines[markers.index("*")][1]
    evidence = "[form]" if "<textarea" in evidence else html.unescape(_TAG.sub("", evidence))
    return PagePair(header[1], path.stem, header[2], build_page("", "+", "*"), build_page("", "-"), evidence)
