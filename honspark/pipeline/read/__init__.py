"""Reads web archives: inputs become splits, and splits become batches of pages."""

from honspark.pipeline.read.batches import SplitReader, read_pages
from honspark.pipeline.read.captures import ReadFailure, ReadOptions
from honspark.pipeline.read.containers import iter_records, read_last_record
from honspark.pipeline.read.framing import WarcRecord
from honspark.pipeline.read.inputs import plan_splits
from honspark.pipeline.read.lookup import read_page
from honspark.pipeline.read.pages import RecordOutcome, StoredPage, parse_payload
from honspark.pipeline.read.payload import HttpPayload
from honspark.pipeline.read.splits import Split

__all__ = [
    "HttpPayload",
    "ReadFailure",
    "ReadOptions",
    "RecordOutcome",
    "Split",
    "SplitReader",
    "StoredPage",
    "WarcRecord",
    "iter_records",
    "parse_payload",
    "plan_splits",
    "read_last_record",
    "read_page",
    "read_pages",
]
