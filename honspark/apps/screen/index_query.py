"""A query on Common Crawl's columnar index."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from honspark.errors import UsageError
from honspark.languages import LANGUAGES_BY_CODE
from honspark.pipeline.read.containers import UnusableFileError
from honspark.sites import parse_seed

MATCH_SCHEMA = pa.schema(
    {"warc_filename": pa.string(), "warc_record_offset": pa.int64(), "warc_record_length": pa.int64()}
)
_ISO_639_3 = {
    code: language.iso_639_2[0]
    for language in LANGUAGES_BY_CODE.values()
    for code in (language.code, *language.iso_639_2)
}
_PAGE_TYPES = pa.array(["text/html", "application/xhtml+xml"])
_WWW = re.compile(r"^(?:www\d*\.)+")
_BATCH_ROWS = 65_536


@dataclass(frozen=True)
class IndexQuery:
    """A page matches if it has one of the languages, and one of the hosts or suffixes. Empty means any."""

    indexes: tuple[str, ...]
    languages: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()

    @classmethod
    def from_arguments(
        cls,
        indexes: Iterable[str],
        languages: Iterable[str] = (),
        hosts: Iterable[str] = (),
        suffixes: Iterable[str] = (),
    ) -> IndexQuery:
        """Build a query from command-line values, each of which may be a list in any letter case."""
        codes = sorted({_ISO_639_3.get(code, code) for code in _split_values(languages)})
        for code in codes:
            if not re.fullmatch("[a-z]{3}", code):
                supported = ", ".join(LANGUAGES_BY_CODE)
                raise UsageError(f"{code!r} is not a language of the index. Write {supported} or an ISO 639-3 code.")
        names = sorted({_parse_host_name(host) for host in _split_values(hosts)})
        domains = sorted(
            {_parse_host_name(f"any.{suffix.lstrip('*.')}").removeprefix("any.") for suffix in _split_values(suffixes)}
        )
        return cls(tuple(map(str, indexes)), tuple(codes), tuple(names), tuple(domains))

    def iter_matches(self, file: IO[bytes]) -> Iterator[pa.RecordBatch]:
        """Yield `MATCH_SCHEMA` batches, reading only the required columns and the row groups that can match."""
        index = pq.ParquetFile(file, pre_buffer=False)
        available = index.schema_arrow.names
        required = [*MATCH_SCHEMA.names, *["content_languages"][: len(self.languages)]]
        required += ["url_host_name"] if self.hosts or self.suffixes else []
        if missing := [name for name in required if name not in available]:
            raise UnusableFileError(
                f"it has no column {missing[0]}, as a columnar index of Common Crawl since 2018 does"
            )
        columns = required + [name for name in ("fetch_status", "content_mime_detected") if name in available]
        for group in range(index.num_row_groups):
            if self._may_match(index.metadata.row_group(group)):
                for batch in index.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False):
                    yield self._filter_rows(batch).select(MATCH_SCHEMA.names).drop_null().cast(MATCH_SCHEMA)

    def _filter_rows(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if self.hosts or self.suffixes:
            hosts = pa.array([*self.hosts, *(f"www.{host}" for host in self.hosts)], pa.string())
            mask = pc.is_in(rows["url_host_name"], hosts)
            for suffix in self.suffixes:
                mask = pc.or_(mask, pc.match_substring_regex(rows["url_host_name"], rf"(^|\.){re.escape(suffix)}$"))
            rows = rows.filter(mask)
        if self.languages:
            rows = rows.filter(pc.match_substring_regex(rows["content_languages"], "|".join(self.languages)))
        if "fetch_status" in rows.schema.names:
            rows = rows.filter(pc.equal(rows["fetch_status"], 200))
        if "content_mime_detected" in rows.schema.names:
            rows = rows.filter(pc.is_in(rows["content_mime_detected"].fill_null("text/html"), _PAGE_TYPES))
        return rows

    def _may_match(self, group: pq.RowGroupMetaData) -> bool:
        """Return whether the statistics of `group` admit a host or suffix of the query."""
        for column in map(group.column, range(group.num_columns)):
            prefixes = self._column_prefixes.get(column.path_in_schema)
            if prefixes and column.is_stats_set and column.statistics.has_min_max:
                low, high = column.statistics.min_raw, column.statistics.max_raw
                if not any(low[: len(prefix)] <= prefix <= high for prefix in prefixes):
                    return False
        return True

    @cached_property
    def _column_prefixes(self) -> dict[str, list[bytes]]:
        """Return, for the columns by which the index is sorted, the prefixes of all values that can match."""
        names = [*self.hosts, *self.suffixes]
        if any(name[-1].isdigit() or name.startswith("[") for name in names):  # an IP address is not reversed alike
            return {}
        # A SURT key is the host's labels in reverse, without `www` or `www2`, then a port or a parenthesis.
        keys = [_reverse_host(form) + end for name in names for form in (name, _WWW.sub("", name)) for end in "):"]
        keys += [f"{_reverse_host(host)},www" for host in self.hosts]
        keys += [f"{_reverse_host(suffix)}," for suffix in self.suffixes]
        return {
            "url_surtkey": [key.encode() for key in set(keys)],
            "url_host_tld": [name.rpartition(".")[2].encode() for name in names],
        }


def _reverse_host(host: str) -> str:
    return ",".join(reversed(host.split(".")))


def _split_values(values: Iterable[str]) -> list[str]:
    lists = [re.findall(r"[^,;\s]+", value.lower()) for value in values]
    if not all(lists):  # as from a shell variable that is not set
        raise UsageError("An empty language, host or suffix would ask for the whole crawl. Name one, or leave it out.")
    return [item for items in lists for item in items]


def _parse_host_name(value: str) -> str:
    return re.split("[:/]", parse_seed(value).site)[0]
