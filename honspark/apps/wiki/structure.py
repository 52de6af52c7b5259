"""What Wikipedia's assessors look at, as numbers: depth, layout, sourcing, illustration and open problems."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

from honspark.apps.wiki.markup import ParsedWikitext, Section
from honspark.apps.wiki.scanner import REFERENCE
from honspark.apps.wiki.word_counts import WordStats

_APPENDIX = re.compile(
    r"(?:references?|notes|sources|citations|bibliography|^see also|^external links?|^further reading|^works cited)$"
)
_TEMPLATE_KINDS = {  # the first that matches wins
    "citation_needed_tags": r"citation[ -]needed|cite needed|cn|fact|medical citation needed|medcn|mcn",
    "inline_tags": r"(?:who|whom|by whom|according to whom|when|which|where)\??|clarify.*|vague|dubious|or|specify"
    r"|verif.*|failed verification|weasel.*|peacock.*|unreliable.*|.* needed|.*[ -]inline",
    "cleanup_banners": r".*(?:unreferenced|refimprove|unsourced|clean-?up|footnotes|more (?:medical )?citations"
    r"|(?:multiple|article) ?issues|primary ?sources|original research|notability|orphan|wikify|copy ?edit"
    r"|too ?(?:short|long)|blp sources|citation style|one source|empty section).*|(?:expand|n?pov|merge|unref|essay).*"
    r"|advert|promotional|tone|update|trivia|plot|disputed|confusing|incomplete|prose|medref",
    "book_citations": r"cite book",
    "journal_citations": r"v?cite (?:journal|doi|pmid)",
    "news_citations": r"cite news",
    "other_citations": r"cite.*|citation",
    "main_article_links": r"main(?: article)?",
    "conversions": r"convert|cvt",
    "dead_links": r"dead ?link",
}
_TEMPLATE_KIND = re.compile("|".join(f"(?P<{kind}>{names})" for kind, names in _TEMPLATE_KINDS.items()))
_CITATION_KINDS = ("book_citations", "journal_citations", "news_citations", "other_citations")
_CITATION_DETAILS = {"publisher": b"publisher", "access_date": b"access", "page": b"page", "archive": b"archive"}
_PUNCTUATION = {"commas": ",", "semicolons": ";", "colons": ":", "quotes": '"', "brackets": "(", "dashes": "–"}
_YEAR_IN_DATE = re.compile(rb"date ?= ?[^|}\n]{0,14}?(20\d\d)")
_FIRST_RATINGS = 2004

# In characters.
_SENTENCE = 100
_SHORT_PARAGRAPH = 250
_LONG_PARAGRAPH = 500
_SHORT_SECTION = 400
_SHORT_FOOTNOTE = 60


def compute_structure_features(markup: ParsedWikitext, word_stats: WordStats) -> dict[str, float]:
    body = [section for section in markup.sections if not _APPENDIX.search(section.heading.lower())]
    prose = "\n".join(paragraph for section in body for paragraph in section.paragraphs)
    size = len(prose) + _SENTENCE  # never zero
    return {
        **_compute_prose_features(markup, prose, word_stats, size),
        **_compute_paragraph_features(body, size),
        **_compute_section_features(markup, body, size),
        **_compute_citation_coverage(body),
        **_compute_footnote_features(markup, prose, size),
        **_compute_link_features(markup, size),
        **_compute_template_features(markup),
        **_compute_age_features(markup),
    }


def _compute_prose_features(markup: ParsedWikitext, prose: str, word_stats: WordStats, size: int) -> dict[str, float]:
    sentences = prose.count(". ") + prose.count(f".{REFERENCE}") + prose.count(".\n") + 1
    distinct = word_stats.distinct_words
    return {
        "bytes": len(markup.source),
        "prose_characters": len(prose),
        "prose_share": size / (len(markup.source) + _SENTENCE),
        "sentence_length": size / sentences,
        "word_length": len(markup.text) / (word_stats.words + 1),
        "bold_rate": markup.source.count(b"'''") / size,
        "distinct_words": distinct,
        "word_variety": distinct / (word_stats.words + 1) ** 0.8,  # a vocabulary grows more slowly than its text
        **{f"{name}_rate": prose.count(mark) / size for name, mark in _PUNCTUATION.items()},
    }


def _compute_paragraph_features(body: list[Section], size: int) -> dict[str, float]:
    lengths = [len(paragraph) for section in body for paragraph in section.paragraphs] or [0]
    lead = [len(paragraph) for paragraph in body[0].paragraphs]
    mean = sum(lengths) / len(lengths)
    return {
        "paragraphs": len(lengths),
        "median_paragraph": median(lengths),
        "mean_paragraph": mean,
        "longest_paragraph": max(lengths),
        "paragraph_spread": _compute_mean([abs(length - mean) for length in lengths]) / (mean + 1),
        "short_paragraph_share": _compute_mean([length < _SHORT_PARAGRAPH for length in lengths]),
        "long_paragraphs": sum(length > _LONG_PARAGRAPH for length in lengths),
        "lead_characters": sum(lead),
        "lead_paragraphs": sum(length > _SENTENCE for length in lead),
        "lead_share": sum(lead) / size,
        "lead_for_size": sum(lead) / size**0.5,
        "lead_footnotes": sum(paragraph.count(REFERENCE) for paragraph in body[0].paragraphs),
    }


def _compute_section_features(markup: ParsedWikitext, body: list[Section], size: int) -> dict[str, float]:
    lengths = [sum(map(len, section.paragraphs)) for section in body[1:] if section.paragraphs]
    levels = Counter(min(section.level, 4) for section in markup.sections)
    items = Counter({section.heading.lower(): len(section.list_items) for section in markup.sections})
    body_items = [item for section in body for item in section.list_items]
    return {
        "sections": len(lengths),
        "appendices": len(markup.sections) - len(body),
        **{f"level_{level}_headings": levels[level] for level in (2, 3, 4)},
        "heading_rate": len(markup.sections) / size,
        "title_case_share": _compute_mean([" " in section.heading and section.heading.istitle() for section in body]),
        "median_section": median(lengths or [0]),
        "shortest_section": min(lengths, default=0),
        "longest_section": max(lengths, default=0),
        "short_section_share": _compute_mean([length < _SHORT_SECTION for length in lengths or [0]]),
        "list_items": len(body_items),
        "list_rate": sum(map(len, body_items)) / size,
        "appendix_items": sum(len(section.list_items) for section in markup.sections) - len(body_items),
        "see_also_items": items["see also"],
        "external_link_items": items["external links"],
    }


def _compute_citation_coverage(body: list[Section]) -> dict[str, float]:
    """The lead is left out: it sums up what the body has cited."""
    sections = [section.paragraphs for section in body[1:] if section.paragraphs]
    paragraphs = [paragraph for section in sections for paragraph in section if len(paragraph) > _SENTENCE]
    characters = sum(map(len, paragraphs))
    uncited = [len(paragraph) for paragraph in paragraphs if REFERENCE not in paragraph]
    after_last_footnote = sum(len(paragraph.rpartition(REFERENCE)[2]) for paragraph in paragraphs)
    cited_to_the_end = [REFERENCE in paragraph[-3:] for paragraph in paragraphs]
    uncited_sections = [not any(REFERENCE in paragraph for paragraph in section) for section in sections]
    return {
        "uncited_paragraphs": len(uncited),
        "uncited_characters": sum(uncited),
        "uncited_share": sum(uncited) / max(characters, 1),
        "cited_characters": characters - sum(uncited),
        "trailing_uncited_share": (after_last_footnote + 1) / (characters + 1),
        "fully_cited_paragraphs": sum(cited_to_the_end),
        "fully_cited_share": _compute_mean(cited_to_the_end),
        "uncited_sections": sum(uncited_sections),
        "uncited_section_share": _compute_mean(uncited_sections or [True]),
    }


def _compute_footnote_features(markup: ParsedWikitext, prose: str, size: int) -> dict[str, float]:
    notes = markup.footnotes
    joined, count = b"\n".join(notes), len(notes) + 1
    return {
        "citations": markup.references,
        "footnotes": len(notes),
        "reused_footnotes": markup.reused_footnotes,
        "reused_share": markup.reused_footnotes / (markup.references + 1),
        "short_footnotes": markup.short_footnotes,
        "footnote_rate": prose.count(REFERENCE) / size,
        "footnote_length": len(joined) / count,
        "bare_link_share": _compute_mean([note.lstrip(b" [").startswith(b"http") for note in notes]),
        "online_share": sum(b"http" in note for note in notes) / count,
        "page_note_share": sum(len(note) < _SHORT_FOOTNOTE and b"http" not in note for note in notes) / count,
        **{f"{name}_share": joined.count(word) / count for name, word in _CITATION_DETAILS.items()},
    }


def _compute_link_features(markup: ParsedWikitext, size: int) -> dict[str, float]:
    images = markup.images
    return {
        "links": len(markup.links),
        "link_rate": len(markup.links) / size,
        "repeated_link_share": 1 - len(set(markup.links)) / (len(markup.links) + 1),
        "external_links": markup.external_links,
        "external_link_rate": markup.external_links / size,
        "categories": len(markup.categories),
        "other_languages": markup.other_languages,
        "images": len(images),
        "image_rate": len(images) / size,
        "caption_length": sum(map(len, images)) / (len(images) + 1),
        "alt_text_share": sum(b"alt=" in image for image in images) / (len(images) + 1),
        "fixed_size_share": sum(b"px" in image for image in images) / (len(images) + 1),
        "tables": len(markup.tables),
        "table_share": sum(map(len, markup.tables)) / (len(markup.source) + 1),
        "infobox_bytes": markup.infobox_bytes,
        "infobox_images": markup.infobox_images,
    }


def _compute_template_features(markup: ParsedWikitext) -> dict[str, float]:
    kinds = Counter(map(_classify_template, markup.templates))
    citations = sum(kinds[kind] for kind in _CITATION_KINDS)
    return {
        "templates": len(markup.templates) - citations,
        "distinct_templates": len(set(markup.templates)),
        "citation_templates": citations,
        "citation_template_share": citations / (len(markup.footnotes) + 1),
        **{kind: kinds[kind] for kind in _TEMPLATE_KINDS},
    }


def _compute_age_features(markup: ParsedWikitext) -> dict[str, float]:
    """Standards have risen over the years, so the same text earns a lower class today than it once did."""
    years = sorted(map(int, _YEAR_IN_DATE.findall(markup.source))) or [0]
    return {
        "latest_year": max(years[-1] - _FIRST_RATINGS, 0),
        "median_year": max(years[len(years) // 2] - _FIRST_RATINGS, 0),
        "linked_year_share": sum(map(bytes.isdigit, markup.links)) / (len(markup.links) + 1),
        "file_prefix_share": sum(image.startswith(b"File:") for image in markup.images) / (len(markup.images) + 1),
    }


@lru_cache(maxsize=1 << 12)
def _classify_template(name: str) -> str | None:
    match = len(name) < _SENTENCE and _TEMPLATE_KIND.fullmatch(name)
    return match.lastgroup if match else None


def _compute_mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)
