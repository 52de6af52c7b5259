from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from honspark.apps.screen import IndexQuery

HOSTS = {
    **{f"shop{number}.com": f"com,shop{number})/" for number in range(40)},
    "www.clinic.com": "com,clinic)/",
    "clinic.com": "com,clinic:8080)/",
    "a.clinic.com": "com,clinic,a)/",
    "www2.nurse.com": "com,nurse)/",
    "clinics.com": "com,clinics)/",
    "nhs.uk": "uk,nhs)/",
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"hosts": ["clinic.com"]}, {"www.clinic.com", "clinic.com"}),
        ({"hosts": ["www2.nurse.com", "shop7.com"]}, {"www2.nurse.com", "shop7.com"}),
        ({"suffixes": ["clinic.com", "uk"]}, {"www.clinic.com", "clinic.com", "a.clinic.com", "nhs.uk"}),
    ],
)
def test_row_groups_are_pruned_by_surt_key(query, expected):
    rows = [
        {"url_surtkey": key, "url_host_name": host, "warc_filename": host, "warc_record_offset": 0}
        for host, key in HOSTS.items()
    ]
    table = pa.Table.from_pylist([row | {"warc_record_length": 1} for row in rows]).sort_by("url_surtkey")
    pq.write_table(table, file := BytesIO(), row_group_size=1)
    batches = list(IndexQuery.from_arguments(["index"], **query).iter_matches(file))
    assert {name for batch in batches for name in batch["warc_filename"].to_pylist()} == expected
    assert len(batches) == len(expected)
