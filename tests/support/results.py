"""Warehouses for the tests of reports and the desk: made-up rows, and the example sites as really checked."""

import shutil
from datetime import UTC, datetime
from functools import cache
from html.parser import HTMLParser
from tempfile import TemporaryDirectory

import honspark
from honspark.checklists import CRITERION_NAMES
from tests.support.examples import example_sites

MARKUP = '<img src=x onerror="alert(1)"></script><script>alert(2)</script>{{ 7 * 7 }}'
SCRIPT_URL = " JaVa\tScript:alert(3)"
_LOST_ARCHIVE = {"warc_path": "lost.warc.gz", "warc_offset": 0, "warc_length": 9}


def get_test_date(number):
    return datetime(2026, 3, number, 9, tzinfo=UTC)


def build_site_rows(site, missing=(), unknown=(), *, scores=(), on=1, text=None, url=None, **summary):
    """A row of `sites` and its nine of `site_scores`. Whatever is not missing or unknown is met."""
    verdicts = []
    for name in CRITERION_NAMES:
        verdict = "not_met" if name in missing else "unknown" if name in unknown else "met"
        page = url or f"https://{site}/{name}"
        row = {"site": site, "criterion": name, "verdict": verdict, "threshold": 0.5}
        row["score"] = dict(scores).get(name, 0.99 if verdict == "met" else 0.01)
        row["runners_up"] = [{"url": page, "text": text or f"Nearly {name}.", "score": 0.01}]
        if verdict == "met":
            row |= {"evidence_url": page, "evidence_text": text or f"The proof of {name}."}
            row["terms"] = [{"term": text or "proof", "weight": 2.0}]
        if verdict == "unknown":
            row["reason"] = text or "the site does not admit the crawler"
        verdicts.append(row)
    trust = None if len(unknown) == len(CRITERION_NAMES) else round(100 * (9 - len(missing) - len(unknown)) / 9)
    known = {"site": site, "host": site.partition("/")[0], "trust": trust, "missing": missing, "unknown": unknown}
    usual = {"pages": 5, "coverage": "complete", "language": "en", "health": 0.9, "fetched_at": get_test_date(on)}
    return known | usual | summary, verdicts


def write_run(warehouse, run_id, sites, command="score", **tables):
    with warehouse.begin_run(command, run_id) as run:
        run.write_rows("sites", [summary for summary, _ in sites])
        run.write_rows("site_scores", [row for _, verdicts in sites for row in verdicts])
        for table, rows in tables.items():
            run.write_rows(table, rows)
        run.commit()
    return warehouse


def build_alert(site, kind="lost", criterion="privacy", **more):
    texts = {"detail": "The policy is gone.", "before_text": "We keep your data safe.", "after_text": "[404]"}
    row = {
        "alert_id": f"{site}-{kind}",
        "site": site,
        "kind": kind,
        "criterion": criterion,
        "raised_at": get_test_date(2),
    }
    return row | texts | more


def create_sample_warehouse(directory):
    """One run with something of everything, and a site whose every word tries to be markup."""
    sites = [
        build_site_rows("good.example", scores={"date": 0.6}),
        build_site_rows("fair.example", ["funding", "advertising"], scores={"funding": 0.49}, language="de"),
        build_site_rows("hospital.example/heart", ["references"], scores={"references": 0.3}, language="fr"),
        build_site_rows("hospital.example", ["references", "date", "funding"]),
        build_site_rows(
            "shut.example", unknown=CRITERION_NAMES, scores={"date": 0.5}, pages=0, coverage="blocked", language=None
        ),
        build_site_rows(
            "hostile.example", CRITERION_NAMES[:4], ["date"], text=MARKUP, url=SCRIPT_URL, language='"><b id=x>'
        ),
    ]
    hostile = dict.fromkeys(("detail", "before_text", "after_text"), MARKUP)
    return write_run(
        honspark.Warehouse(directory),
        "march",
        sites,
        "screen",
        alerts=[
            build_alert("fair.example"),
            build_alert("good.example", "stale", "date"),
            build_alert("good.example", "refreshed", "date", closes="good.example-stale"),
            build_alert(
                "hostile.example", "moved", None, before_url=SCRIPT_URL, after_url="data:text/html,x", **hostile
            ),
        ],
        candidates=[
            {"site": "good.example", "rank": 1, "trust": 100, "language": "en", "url": "https://good.example/"},
            {"site": "hostile.example", "rank": 2, "trust": 44, "unseen": ["date"], "url": SCRIPT_URL},
        ],
        page_scores=[{"site": "hostile.example", "url": SCRIPT_URL, "title": MARKUP} | _LOST_ARCHIVE],
        errors=[{"source": "broken.warc.gz", "reason": "the file ends early"}, {"source": MARKUP, "reason": MARKUP}],
    )


def copy_checked_examples(directory):
    """A copy of a warehouse of the example sites, and each one's `site` by its name."""
    original, sites = _check_examples()
    shutil.copytree(original.name, directory, dirs_exist_ok=True)
    return honspark.Warehouse(directory), sites


@cache
def _check_examples():
    directory = TemporaryDirectory()
    with example_sites() as addresses:
        results = honspark.check(addresses.values(), warehouse=directory.name, delay=0, report=False).sites
    return directory, {name: result.site for name, result in zip(addresses, results, strict=True)}


class ParsedHtml(HTMLParser):
    """A page's `tags`, as names with attributes, and its `text`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed(html)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if not self.cdata_elem or self.cdata_elem == "title":
            self._pieces.append(data)

    def get_attribute_values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]

    def assert_inert(self):
        assert not [tag for tag, found in self.tags if tag == "img" or "onerror" in found or found.get("id") == "x"]
        assert all(
            link.startswith(("https://", "http://", "/", "#", "data:image/"))
            for link in self.get_attribute_values("href")
        )
        assert all(source.startswith("/assets/") for source in self.get_attribute_values("src"))
