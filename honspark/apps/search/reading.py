"""The part of a build that runs on executors: reads stored pages and analyses them into index documents."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from honspark.apps.search.analysis import (
    compute_url_tag,
    format_concept_term,
    get_stemming_language,
    get_term_analyzer,
    hash_term,
    hash_url,
    is_content_term,
    split_words,
)
from honspark.apps.search.content import extract_link_hashes, extract_main_text
from honspark.apps.search.embedder import load_embedder
from honspark.apps.search.keyword_stuffing import PLACEHOLDER_TERM, remove_keyword_stuffing
from honspark.core.rows import Row
from honspark.errors import HonsparkError
from honspark.languages import DEFAULT_LANGUAGE, LANGUAGES
from honspark.pipeline.read import ReadFailure, StoredPage
from honspark.pipeline.read.containers import WarcContainer
from honspark.pipeline.read.framing import WarcRecord
from honspark.pipeline.read.pages import compute_payload_digest, decode_page, get_record_url, parse_payload
from honspark.pipeline.read.payload import UnreadablePageError
from honspark.pipeline.read.splits import RecordLocation
from honspark.storage.files import describe_error, locate_source, open_source
from honspark.storage.sources import RetryPolicy
from honspark.vocabulary import Vocabulary

# What an incremental build needs of a page without reading its archive. `honesty` is the spam factor.
INDEXED_PAGE_SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "key": pa.string(),
        "site": pa.string(),
        "language": pa.string(),
        "trust": pa.int64(),
        "honesty": pa.float32(),
        "address": pa.uint64(),
        "links": pa.list_(pa.uint64()),
        "terms": pa.list_(pa.uint32()),
        "counts": pa.list_(pa.uint32()),
        "embedding": pa.list_(pa.float32()),
    }
)
TEXT_FIELDS = ("words", "title", "body", "url", "tags")
_TASK_SCHEMA = pa.schema(
    [*INDEXED_PAGE_SCHEMA, *((name, pa.string()) for name in (*TEXT_FIELDS, "page")), ("day", pa.int64())]
)
_MAX_TITLE_WORDS = 40
_MAX_TITLE_REPEATS = 2
_MAX_STORED_CONCEPTS = 8


@dataclass(frozen=True)
class IndexingJob:
    directory: Path
    vocabulary: Vocabulary
    embedder: str | None


def run_indexing_task(job: IndexingJob, task: bytes) -> tuple[Path, list[ReadFailure]]:
    """Analyse the warehouse rows in `task`, an Arrow stream. Return the file of documents, and the failures."""
    task_rows = pa.ipc.open_stream(task).read_all().to_pylist()
    rows_by_archive: dict[str, list[Row]] = {}
    for row in task_rows:
        rows_by_archive.setdefault(row["warc_path"], []).append(row)
    documents, failures = [], []
    for path, rows in rows_by_archive.items():
        for row, page in _iter_stored_pages(path, rows):
            if isinstance(page, str):
                failures.append(ReadFailure(row["url"], f"{path}: {page}"))
            else:
                documents.append(_analyze_page(job, row, page))
    file = job.directory / f"{task_rows[0]['id']}.arrows"
    with pa.ipc.new_stream(str(file), _TASK_SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write(pa.Table.from_pylist(sorted(documents, key=lambda row: row["id"]), _TASK_SCHEMA))
    return file, failures


def _iter_stored_pages(path: str, rows: list[Row]) -> Iterator[tuple[Row, StoredPage | str]]:
    """Yield each row with its page, or with the reason why it has none. Revisits share the record of their original."""
    pending: dict[RecordLocation, list[Row]] = {}
    for row in rows:
        pending.setdefault(RecordLocation(row["warc_offset"], row["warc_length"]), []).append(row)
    reason = "the archive has changed since it was scored"
    try:
        source = locate_source(path, RetryPolicy())
        with open_source(source) as file:
            for record in WarcContainer(file, source.size).iter_records_at(list(pending)):
                if not get_record_url(record):
                    continue
                for row in pending.pop(RecordLocation(record.offset, record.length), ()):
                    if _is_other_page(record, row["payload_digest"]):
                        yield row, reason
                        continue
                    try:
                        yield row, decode_page(row["url"], record, parse_payload(record))
                    except UnreadablePageError as error:
                        yield row, str(error)
    except (HonsparkError, OSError) as error:
        reason = describe_error(error)
    yield from ((row, reason) for unread in pending.values() for row in unread)


def _analyze_page(job: IndexingJob, row: Row, page: StoredPage) -> Row:
    title, text = row["title"] or "", extract_main_text(page, row["site"].partition("/")[0])
    language = get_stemming_language(row["language"])
    analyzer = get_term_analyzer(language)
    title_terms, text_terms = analyzer.analyze_text(title)[:_MAX_TITLE_WORDS], analyzer.analyze_text(text)
    body, spam_factor = remove_keyword_stuffing(text_terms)
    repeats = Counter(filter(is_content_term, title_terms))
    if repeats and (excess := max(repeats.values()) - _MAX_TITLE_REPEATS) > 1:
        spam_factor *= max(1 - excess / len(title_terms), 0.3)

    concepts = _count_concepts(job.vocabulary, title, text, language, _find_stuffed_terms(text_terms, body))
    words = [*repeats, *repeats, *(term for term in body if term[2] == ":" or term is PLACEHOLDER_TERM)]
    words += map(format_concept_term, concepts.elements())
    counts = Counter(words)
    del counts[PLACEHOLDER_TERM]
    stored_fields = {name: row[name] for name in ("url", "site", "trust", "missing", "unknown", "language")}
    stored_fields |= {"title": title, "text": text, "date": row["date"] and row["date"].isoformat()}
    stored_fields["concepts"] = [concept for concept, _ in concepts.most_common(_MAX_STORED_CONCEPTS)]
    return {
        **{name: row[name] for name in ("id", "key", "site", "trust")},
        "language": language,
        "honesty": spam_factor,
        "address": hash_url(row["url"]),
        "links": extract_link_hashes(page),
        "terms": list(map(hash_term, counts)),
        "counts": list(counts.values()),
        "embedding": load_embedder(job.embedder).embed_text(f"{title}\n{text}") if job.embedder else None,
        "words": " ".join(words),
        "title": " ".join(title_terms),
        "body": " ".join(body),
        "url": " ".join(split_words(row["url"])),
        "tags": " ".join(_iter_tags(row)),
        "day": row["date"] and row["date"].toordinal(),
        "page": json.dumps(stored_fields, ensure_ascii=False),
    }


def _find_stuffed_terms(terms: list[str], cleaned_terms: list[str]) -> set[str]:
    if cleaned_terms is terms:
        return set()
    return {term for term, cleaned in zip(terms, cleaned_terms, strict=True) if cleaned is PLACEHOLDER_TERM}


def _count_concepts(vocabulary: Vocabulary, title: str, text: str, language: str, stuffed: set[str]) -> Counter[str]:
    """Count mentions by concept id, as words are counted: twice in the title, and once if stuffed."""
    vocabulary_language = language if language in LANGUAGES else DEFAULT_LANGUAGE.code
    counts = vocabulary.count_mentions(text, vocabulary_language)
    for index in counts if stuffed else ():
        if not stuffed.isdisjoint(
            get_term_analyzer(language).analyze_text(" ".join(vocabulary.concepts[index].terms[vocabulary_language]))
        ):
            counts[index] = 1
    counts.update(dict.fromkeys(vocabulary.count_mentions(title, vocabulary_language), 2))
    return Counter({vocabulary.concepts[index].id: count for index, count in counts.items()})


def _iter_tags(row: Row) -> Iterator[str]:
    yield compute_url_tag(row["url"])
    yield f"language={row['language'] or DEFAULT_LANGUAGE.code}"
    yield from (f"meets={criterion}" for criterion in row["met"] or ())
    yield from (f"lacks={criterion}" for criterion in row["missing"] or ())
    labels = row["site"].partition("/")[0].split(".")
    yield f"site={row['site'].lower()}"
    yield from (f"site={'.'.join(labels[start:])}" for start in range(len(labels)))


def _is_other_page(record: WarcRecord, digest: str) -> bool:
    """Test whether `record` states a digest, and holds another page than the one that was scored with `digest`."""
    stated_digest = record.headers.get("warc-payload-digest", digest)
    return stated_digest != digest and compute_payload_digest(record, parse_payload(record)) != digest
