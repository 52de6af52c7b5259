"""Measure how many misspelled queries find the pages of the intended one.

    python -m benchmarks.search_spelling DATA WAREHOUSE [--tuning]

The labelled sites are scored and indexed into WAREHOUSE unless it exists. A query succeeds if at least half of its
first ten hits are among the intended query's. misspellings.tsv is model-written. Tune with --tuning only, which takes
the odd rows.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import honspark


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("warehouse", type=Path)
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    if not arguments.warehouse.exists():
        honspark.score([arguments.data / "sites", arguments.data / "more-sites"], warehouse=arguments.warehouse)
        honspark.build_index(arguments.warehouse)
    index = honspark.open_index(arguments.warehouse)
    with Path(__file__).with_name("misspellings.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[0 if arguments.tuning else 1 :: 2]
    totals, successes = Counter[str](), Counter[str]()
    for row in rows:
        if not index.search(row["intended"], exact=True):
            continue
        expected, results = {hit.url for hit in index.search(row["intended"])}, index.search(row["typed"])
        is_success = bool(results) and 2 * sum(hit.url in expected for hit in results) >= len(results)
        totals[row["language"]] += 1
        successes[row["language"]] += is_success
        if arguments.tuning and not is_success:
            print(*row.values(), results.notes, [hit.language for hit in results], sep=" | ")
    print(", ".join(f"{language} {successes[language]}/{count}" for language, count in totals.items()))
    print(f"{successes.total()} of {totals.total()}: {successes.total() / totals.total():.1%}")


if __name__ == "__main__":
    main()
