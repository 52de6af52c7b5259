"""Load everything that the default model is trained on, as one set of passages with their labels."""

import csv
import hashlib
import json
import lzma
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from honspark.checklists import HEADS
from honspark.ml.datasets.corpus import CorpusExample, read_corpus, read_page_pairs
from honspark.ml.datasets.extracts import Extract, read_extracts
from honspark.ml.datasets.folds import is_held_out
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.extract.passages import Passages, encode_plain_text, extract_page_text
from honspark.pipeline.read import read_pages
from honspark.pipeline.score.pages import get_capture_days

LABELLED_SOURCES = ("sites", "pages")  # the sources that have verdicts
SITE_DIRECTORIES = ("sites", "more-sites")
_SOURCE_OF_DIRECTORY = dict.fromkeys(SITE_DIRECTORIES, "sites") | {"pages": "pages"}
_PAIR_CAPTURE_DAY = 20300101
_NOT_A_LETTER = re.compile(r"\W+")


def hash_passage(text: str) -> str:
    """Return a fingerprint that identifies third-party `text` without containing it."""
    return hashlib.sha256(_extract_letters(text).encode()).hexdigest()[:12]


def _extract_letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text.lower())


@dataclass(frozen=True)
class TrainingPage:
    source: str  # sites, pages, web, policies, pairs or corpus
    site: str
    url: str = ""
    fetched: int = 0
    kind: str = ""  # of a policy; the topic of an example; the criterion of a pair


@dataclass(frozen=True)
class TrainingDataset:
    pages: list[TrainingPage]
    passages: Passages
    texts: list[str]
    verdicts: dict[tuple[str, str], str]  # by site and criterion
    unsure: set[tuple[str, str]]
    health: dict[str, bool]
    extracts: list[tuple[Extract, list[int]]]  # with the passages that each covers
    examples: dict[int, CorpusExample]  # by passage
    relabelled: dict[str, dict[int, bool]]  # by head and passage
    relabelled_pages: dict[tuple[str, str], bool]  # by URL and criterion
    proofs: dict[tuple[str, str], bool]  # by a quote's fingerprint and criterion: whether it proves that by itself

    def broadcast_to_passages(self, page_mask: list[bool]) -> np.ndarray:
        return np.array(page_mask)[self.passages.page_indices]


def load_training_dataset(data: Path, corpus: Path, with_held_out: bool) -> TrainingDataset:
    """Read the labelled pages under `data` and the project's `corpus`. `with_held_out` includes the test sites."""
    pages, texts = [], []
    for directory, source in (_SOURCE_OF_DIRECTORY | {"web": "web"}).items():
        for batch in read_pages([str(data / directory)]):
            for row, day in zip(batch.to_pylist(), get_capture_days(batch).tolist(), strict=True):
                if row["url"] and (with_held_out or source == "web" or not is_held_out(row["site"])):
                    pages.append(TrainingPage(source, row["site"], row["url"], day))
                    texts.append(extract_page_text(row["body"], row["charset"], row["site"]))
    repositories = {row["repo"] for name in SITE_DIRECTORIES for row in _read_csv_rows(data / name / "sites.csv")}
    with lzma.open(data / "policies" / "policies.jsonl.xz", "rt", encoding="utf-8") as lines:
        for policy in map(json.loads, lines):
            if policy["repo"] in repositories:  # a labelled site's own policy would cross from fold to fold
                continue
            pages.append(TrainingPage("policies", policy["site"], kind=policy["kind"]))
            markup = policy["text"].replace("<", "&lt;").replace("\n\n", "<p>")
            texts.append(extract_page_text(markup.encode(), "utf-8", ""))
    extracts, pair_labels = [], {}
    for pair in read_page_pairs(corpus / "pairs"):
        site = f"pair-{hash_passage(pair.met)}.example"
        for host, markup, is_met in ((site, pair.met, True), (f"www.{site}", pair.not_met, False)):
            pages.append(TrainingPage("pairs", site, f"https://{host}{pair.path}", _PAIR_CAPTURE_DAY, pair.criterion))
            texts.append(extract_page_text(markup.encode(), "utf-8", site))
            pair_labels[pages[-1].url, pair.criterion] = is_met
        extracts.append(Extract(pair.criterion, pair.evidence, True, site, pages[-2].url))
    examples = read_corpus(corpus)
    pages += [TrainingPage("corpus", f"{example.language}/{example.topic}", kind=example.topic) for example in examples]
    passages = Passages.from_texts(texts + [encode_plain_text(example.text) for example in examples])
    passage_texts = [passages.get_text(index) for index in range(len(passages))]

    sites = {page.site for page in pages if page.source in LABELLED_SOURCES}
    cells, health = [], dict[str, bool]()
    for directory, source in _SOURCE_OF_DIRECTORY.items():
        cells += [row for row in _read_csv_rows(data / directory / "verdicts.csv") if row["site"] in sites]
        extracts += [extract for extract in read_extracts(data / directory / "extracts.jsonl") if extract.site in sites]
        health |= {row["site"]: row["health"] == "true" for row in _read_csv_rows(data / directory / f"{source}.csv")}
    urls = [page.url for page in pages]
    page_labels = _read_label_overrides(corpus / "labels" / "pages.csv", urls)
    return TrainingDataset(
        pages,
        passages,
        passage_texts,
        verdicts={(cell["site"], cell["criterion"]): cell["verdict"] for cell in cells},
        unsure={(cell["site"], cell["criterion"]) for cell in cells if cell["unsure"] == "true"},
        health=health,
        extracts=_locate_extracts(extracts, pages, passages, passage_texts),
        examples=dict(enumerate(examples, len(passages) - len(examples))),
        relabelled=_read_label_overrides(corpus / "labels" / "passages.csv", passage_texts),
        relabelled_pages=pair_labels
        | {(urls[index], head): label for head in HEADS for index, label in page_labels[head].items()},
        proofs={
            (row["fingerprint"], row["head"]): row["evidence"] == "true"
            for row in _read_csv_rows(corpus / "labels" / "quotes.csv")
        },
    )


def _read_csv_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _locate_extracts(
    extracts: list[Extract], pages: list[TrainingPage], passages: Passages, texts: list[str]
) -> list[tuple[Extract, list[int]]]:
    """Pair each extract with the passages that it covers. It may be part of a passage, or span several."""
    page_by_url = {page.url: index for index, page in enumerate(pages)}
    letters: dict[int, tuple[str, Ints, Ints]] = {}
    located = []
    for extract in extracts:
        page = page_by_url[extract.url]
        indices = np.arange(passages.page_offsets[page], passages.page_offsets[page + 1])
        flags = passages.flags[indices]
        if extract.text.startswith("[form]"):
            covered = indices[flags & m.FIELDS > 0].tolist()
        elif extract.text.startswith("[link]"):
            target = _extract_letters(extract.text.split()[1])[:100]
            links = indices[flags & m.MARKUP > 0].tolist()
            covered = [index for index in links if _extract_letters(texts[index]).startswith(target)]
        else:
            if page not in letters:
                visible = indices[flags & m.MARKUP == 0]
                parts = [_extract_letters(texts[index]) for index in visible]
                letters[page] = "".join(parts), visible, np.cumsum([len(part) for part in parts])
            covered = _find_covered_passages(_extract_letters(extract.text), *letters[page])
        located.append((extract, covered))
    return located


def _find_covered_passages(letters: str, page_letters: str, visible: Ints, ends: Ints) -> list[int]:
    starts = [match.start() for match in re.finditer(re.escape(letters[:60]), page_letters)] if letters else []
    boundaries = {0, *ends.tolist()}
    # A short extract also occurs inside other passages; the one that it fills is meant.
    starts.sort(key=lambda start: (start not in boundaries) + (start + len(letters) not in boundaries))
    if not starts:
        return []
    first, last = np.searchsorted(ends, [starts[0], starts[0] + len(letters) - 1], side="right")
    return visible[first : last + 1].tolist()


def _read_label_overrides(path: Path, texts: list[str]) -> dict[str, dict[int, bool]]:
    """Return, by head and index into `texts`, the labels of the fingerprints that the CSV file at `path` lists."""
    hashes = {text: hash_passage(text) for text in set(texts)}
    indices_by_hash = defaultdict(list)
    for index, text in enumerate(texts):
        indices_by_hash[hashes[text]].append(index)
    labels: dict[str, dict[int, bool]] = {head: {} for head in HEADS}
    for row in _read_csv_rows(path):
        labels[row["head"]] |= dict.fromkeys(indices_by_hash[row["fingerprint"]], row["evidence"] == "true")
    return labels
