"""Fit the model that recognizes notices, and write its weights.

python -m honspark.ml.notices DATA corpus
"""

import argparse
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from honspark.ml.datasets.corpus import read_corpus
from honspark.pipeline.extract import notice_model
from honspark.pipeline.extract.availability import (
    MAX_INTERSTITIAL_WORDS,
    MAX_TEASER_WORDS,
    classify_availability,
    get_notice_text,
)
from honspark.pipeline.extract.notice_model import NoticeKind
from honspark.pipeline.extract.outline import PageOutline
from honspark.pipeline.read import read_pages

PAGE_DIRECTORIES = ("sites", "more-sites", "pages", "web")
_PENALTY = 1 / 60
_DERIVED_WEIGHT = 0.4  # of an example that is a part of a page, or a combination of two
_DROPOUT_COUNT = 2  # variations of each page that lack a share of its words
_DROPOUT_RATE = 0.4
_BLOCKS_PER_PAGE = 3
_DISCLOSURE_COUNT = 5000
_MAX_BLOCK_WORDS = 60
_BUTTON = re.compile(r" \[.*?]")
_TEASER_END = "… "
_CONTACT_TOPIC = "contact"


class NoticePage(NamedTuple):
    kind: NoticeKind | None  # None for content
    heading: str
    text: str


class Example(NamedTuple):
    kind: NoticeKind | None
    text: str
    weight: float = _DERIVED_WEIGHT


def read_notice_pages(directory: Path) -> Iterator[NoticePage]:
    """Yield the pages in the files `directory`/LANGUAGE.txt."""
    for path in sorted(directory.glob("*.txt")):
        for section in path.read_text(encoding="utf-8").removeprefix("# ").split("\n# "):
            name, *lines = section.splitlines()
            kind = None if name == "content" else NoticeKind[name.upper()]
            yield from (NoticePage(kind, *line.split(" | ", 1)) for line in lines)


def iter_corpus_examples(pages: Sequence[NoticePage], corpus: Path) -> Iterator[Example]:
    """Yield each of `pages` whole and in variations, and then the disclosures in `corpus` as content."""
    generator, disclosures = random.Random(0), read_corpus(corpus)
    contacts = [example.text for example in disclosures if _CONTACT_TOPIC in example.labels]
    for kind, heading, text_with_buttons in pages:
        text = _BUTTON.sub("", text_with_buttons)
        yield Example(kind, f"{heading}\n{text}", 1.0)
        yield Example(kind, text)
        if kind is NoticeKind.LOGIN_WALL and _TEASER_END in text:
            teaser, text = text.split(_TEASER_END, 1)
            yield Example(None, f"{heading}\n{teaser}", 1.0)
        yield Example(kind, f"{heading}\n{text}\n{generator.choice(contacts)}")
        for _ in range(_DROPOUT_COUNT):
            words = (word for word in f"{heading} {text}".split() if generator.random() >= _DROPOUT_RATE)
            yield Example(kind, " ".join(words))
    yield from (Example(None, example.text) for example in generator.sample(disclosures, _DISCLOSURE_COUNT))


def iter_real_pages(data: Path) -> Iterator[tuple[str, PageOutline]]:
    """Yield the site and the outline of each page in `data`."""
    for batch in read_pages(
        [str(path) for name in PAGE_DIRECTORIES for path in sorted(data.glob(f"{name}/*.warc.gz"))]
    ):
        for row in batch.select(["site", "body", "charset"]).to_pylist():
            if row["body"]:
                yield row["site"], PageOutline(row["body"], row["charset"])


def iter_page_examples(page: PageOutline) -> Iterator[Example]:
    """Yield a real `page` if it is short, and some of its paragraphs. The few real notices are left out.

    An article's opening is always among them: a login wall shows one too, and must not be recognized by it.
    """
    if classify_availability(page).problem:
        return
    if 0 < page.word_count <= MAX_TEASER_WORDS:
        yield Example(None, get_notice_text(page), 1.0)
    blocks = [block for block in page.blocks if 3 < block.count(" ") < _MAX_BLOCK_WORDS]
    sample_size = min(len(blocks), _BLOCKS_PER_PAGE) if page.word_count <= MAX_INTERSTITIAL_WORDS else 0
    for block in dict.fromkeys([*blocks[:1], *random.Random(page.title).sample(blocks, sample_size)]):
        yield Example(None, f"{page.heading}\n{block}")


def fit_weights(examples: Sequence[Example]) -> np.ndarray:
    """Return the quantized weights of one logistic regression for each kind, against content."""
    rows = [notice_model.extract_features(example.text) for example in examples]
    lengths = np.array(list(map(len, rows)))
    matrix = csr_array(
        (
            np.repeat(lengths.clip(min=1) ** -0.5, lengths),
            [index for row in rows for index in row],
            [0, *lengths.cumsum()],
        ),
        shape=(len(rows), notice_model.FEATURE_COUNT),
    )
    sample_weights, columns = np.array([example.weight for example in examples]), []
    is_content = np.array([example.kind is None for example in examples])
    for kind in NoticeKind:
        is_kind = np.array([example.kind is kind for example in examples])
        mask = is_kind | is_content
        columns.append(_fit_logistic_regression(matrix[mask], is_kind[mask], sample_weights[mask]))
    return (np.stack(columns, axis=1) * notice_model.WEIGHT_SCALE).round().clip(-127, 127).astype(np.int8)


def _fit_logistic_regression(matrix: csr_array, labels: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    """Fit with the fixed intercept `BIAS`, so that a text in unknown words is content."""

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = matrix @ weights + notice_model.BIAS
        loss = sample_weights @ (np.logaddexp(0, logits) - labels * logits) + _PENALTY / 2 * weights @ weights
        return loss, matrix.T @ (sample_weights * (expit(logits) - labels)) + _PENALTY * weights

    return minimize(compute_loss, np.zeros(matrix.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    examples = list(iter_corpus_examples(list(read_notice_pages(arguments.corpus / "notices")), arguments.corpus))
    examples += [example for _, page in iter_real_pages(arguments.data) for example in iter_page_examples(page)]
    np.save(notice_model.WEIGHTS_FILE, fit_weights(examples))


if __name__ == "__main__":
    main()
