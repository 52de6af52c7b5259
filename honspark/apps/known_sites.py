"""Relates the addresses that a user gives to the sites that a warehouse already knows."""

from collections.abc import Sequence
from pathlib import Path

from honspark.crawl import read_crawl_result
from honspark.sites import Seed, assign_sites
from honspark.warehouse import Warehouse

_PATH_SITES_QUERY = """
SELECT site FROM sites WHERE site <> host AND list_contains($hosts, host)
UNION SELECT site FROM registry WHERE contains(site, '/') AND list_contains($hosts, split_part(site, '/', 1))
"""
_FIRST_PAGES_QUERY = """
SELECT site, warc_path, url FROM (
    SELECT site, warc_path, url, warc_offset, max(fetched_at) OVER (PARTITION BY site, run_id) AS crawled_at
    FROM page_scores WHERE site IN (SELECT unnest($sites)) AND problem IS NULL
)
QUALIFY row_number() OVER (PARTITION BY site ORDER BY crawled_at DESC, warc_offset) = 1
"""


def assign_known_sites(warehouse: Warehouse, seeds: Sequence[Seed], path_sites: bool) -> list[Seed]:
    """Apply `assign_sites` with the sites under a path that are stored in `warehouse` or are in its registry."""
    hosts = sorted({seed.site.partition("/")[0] for seed in seeds if "/" in seed.site})
    has_sites = hosts and (warehouse.exists() or warehouse.store.list_files("registry_log"))
    rows = warehouse.rows(_PATH_SITES_QUERY, {"hosts": hosts}) if has_sites else []
    return assign_sites(seeds, [row["site"] for row in rows], path_sites)


def read_start_addresses(warehouse: Warehouse, seeds: Sequence[Seed]) -> dict[str, str]:
    """Return, by site, the address that worked when a page of it was last read. A full root URL needs none."""
    sites = [seed.site for seed in seeds if seed.scheme_assumed or seed.url.count("/") > 3 or seed.url[-1] != "/"]
    if not sites or not warehouse.exists():  # so that the check need not load DuckDB
        return {}
    addresses = {}
    for row in warehouse.rows(_FIRST_PAGES_QUERY, {"sites": sites}):
        result = read_crawl_result(Path(warehouse.resolve(row["warc_path"])))
        # Release 0.1.0 and other crawlers stored no address, but their first page is the one that they started at.
        addresses[row["site"]] = (result and result.address) or row["url"]
    return addresses
