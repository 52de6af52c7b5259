import csv
import json
import shutil

import pytest
from python_calamine import CalamineWorkbook

import honspark
from tests.support.auditing import LEAFLET, PLAIN_PAGE, PLAIN_WORD_COUNT, build_site_pages
from tests.support.commands import run_honspark
from tests.support.servers import serve_routes
from tests.support.warcs import build_response, build_warcinfo, write_warc

JAMA = ("authorship", "attribution", "disclosure", "currency")
ITEMS = (
    "authority",
    "complementarity",
    "privacy",
    "references",
    "date",
    "justifiability",
    "contact",
    "funding",
    "advertising",
    *JAMA,
)


def test_each_input_row_is_kept_in_order_with_its_columns(study):
    assert [row["Rank"] for row in study.rows] == list(map(str, range(1, 11)))
    assert study.audit.table.column_names[:5] == ["Rank", "Category", "Link", "input_date", "authority"]
    assert (study.rows[0]["input_date"], study.rows[1]["Link"]) == ("first", "guide.example/colds.html")
    assert [study.rows[index]["jama_total"] for index in (0, 2, 9)] == [4, 4, 4]


def test_page_items_come_from_the_page_and_site_items_from_its_policies(study):
    article, plain = study.rows[:2]
    assert [plain[name] for name in JAMA] == ["not_met", "not_met", "met", "not_met"]
    assert (plain["authority"], plain["date"], plain["privacy"]) == ("not_met", "not_met", "met")
    assert plain["privacy_url"] == "https://guide.example/privacy.html"
    assert {article[f"{name}_url"] for name in ("authority", "references", "date")} == {article["page_url"]}
    for row in study.rows:
        assert all((row[name] == "met") == bool(row[f"{name}_quote"] and row[f"{name}_url"]) for name in ITEMS)


def test_only_the_listed_pages_and_the_policies_are_fetched(study):
    assert "guide.example/attacks.html" not in study.requests
    assert "guide.example/members/notes.html" not in study.requests
    assert study.requests.count("guide.example/privacy.html") == 1


@pytest.mark.parametrize(
    ("index", "reason"), [(3, "404"), (4, "robots.txt"), (7, "not a web address"), (8, "home page")]
)
def test_an_unread_address_is_unknown_with_the_reason(study, index, reason):
    row = study.rows[index]
    assert {row[name] for name in ITEMS} == {"unknown"}
    assert reason in row["page_error"] and row["privacy_reason"] == row["page_error"]
    assert (row["honcode_total"], row["word_count"]) == (None, None)


def test_a_pdf_is_judged_and_a_redirect_counts_for_its_target(study):
    leaflet, redirected = study.rows[5:7]
    assert (leaflet["currency"], leaflet["privacy"], leaflet["flesch_reading_ease"]) == ("met", "met", None)
    assert (redirected["page_url"], redirected["page_site"]) == ("https://bare.example/colds.html", "bare.example")
    assert redirected["disclosure"] == "not_met"


def test_readability_leaves_out_menus_banners_and_footers(study):
    assert (study.rows[1]["word_count"], study.rows[1]["sentence_count"]) == (PLAIN_WORD_COUNT, 18)
    assert 75 < study.rows[1]["flesch_reading_ease"] == study.rows[1]["readability_score"] < 95


def test_an_audit_changes_no_current_state(study):
    assert not len(honspark.query("FROM current_sites", warehouse=study.warehouse))
    stored = honspark.query(
        "SELECT DISTINCT checklist, checklist_version FROM audit_verdicts ORDER BY 1", warehouse=study.warehouse
    )
    assert stored.to_pydict() == {"checklist": ["honcode", "jama"], "checklist_version": ["1", "1"]}


def test_the_stored_captures_reproduce_the_study_after_pruning(study, tmp_path):
    warehouse = shutil.copytree(study.warehouse, tmp_path / "warehouse")
    assert {item.kind for item in honspark.prune(0, keep=0, warehouse=warehouse)} <= {"leftovers"}
    captures = warehouse / "audits" / study.audit.run_id / "captures"
    again = honspark.audit(study.sheet, checklist="honcode,jama", archives=captures, warehouse=warehouse, report=False)
    assert again.table.equals(study.audit.table)


def test_every_output_format(study, tmp_path):
    paths = {suffix: tmp_path / f"out.{suffix}" for suffix in ("xlsx", "csv", "json", "svg")}
    arguments = ["audit", "--from-run", study.audit.run_id, "--warehouse", study.warehouse]
    result = run_honspark(*arguments, "--by", "CATEGORY", *(f"--out={path}" for path in paths.values()))
    assert result.status == 3 and "Charity (n=4)" in result.out and "missing.html" in result.err
    assert json.loads(paths["json"].read_text()) == run_honspark(*arguments, "--format", "json").json()
    assert list(csv.DictReader(paths["csv"].read_text("utf-8-sig").splitlines()))[1]["input_date"] == "'=1+1"
    workbook = CalamineWorkbook.from_path(paths["xlsx"])
    assert workbook.sheet_names == ["Pages", "Summary", "Statistics", "Methods"]
    assert workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()[2][:4] == [
        2,
        "charity",
        "guide.example/colds.html",
        "=1+1",
    ]
    assert "<svg" in paths["svg"].read_text()


def test_the_summary_and_the_report(study):
    rows = {(row["measure"], row["group"]): row for row in study.audit.summary.to_pylist()}
    assert [rows["currency", "Charity"][name] for name in ("met", "n", "share", "test")] == [3, 4, 0.75, "Fisher exact"]
    assert (rows["currency", "Shop"]["unknown"], rows["jama_total", "Shop"]["median"]) == (4, 2)
    report = study.audit.report.read_text()
    for text in (f"honspark {honspark.__version__}", "JAMA benchmarks (checklist version 1)", "syllapy", "image/png"):
        assert text in report
    assert "4 URLs could not be read" in study.audit.methods


@pytest.fixture
def archive(tmp_path):
    """As another crawler writes it."""
    records = [build_response(url, page) for url, page in build_site_pages().items()]
    records += [
        build_response("https://guide.example/leaflet.pdf", LEAFLET, content_type="application/pdf"),
        build_response("https://guide.example/broken.pdf", b"%PDF-1.4 x", content_type="application/pdf"),
        build_response("https://guide.example/gone", "", status=410),
        build_response("https://old.example/a", "", status=301, http={"Location": "//new.example/caf%c3%a9"}),
        build_response("https://new.example/caf%C3%A9", PLAIN_PAGE),
        build_response("https://unlisted.example/", PLAIN_PAGE),
    ]
    return write_warc(tmp_path / "other.warc.gz", [build_warcinfo(), *records])


ARCHIVED = [f"guide.example/{path}" for path in ("inhalers.html", "leaflet.pdf", "broken.pdf", "gone", "absent")] + [
    "old.example/a"
]


def test_another_crawlers_archive(archive, tmp_path):
    rows = honspark.audit(
        ARCHIVED, archives=archive, checklist="jama", warehouse=tmp_path / "w", report=False
    ).table.to_pylist()
    assert [row["currency"] for row in rows] == ["met", "met", "unknown", "unknown", "unknown", "not_met"]
    assert all(
        reason in row["page_error"] for reason, row in zip(("damaged", "410", "hold no"), rows[2:5], strict=True)
    )
    assert rows[5]["page_site"] == "new.example"


def test_an_archive_alone_gives_a_row_for_each_page(archive, tmp_path):
    result = run_honspark(
        "audit", archive, "--no-verify", "--no-report", "--warehouse", tmp_path / "w", "--format", "json"
    )
    assert result.status == 0 and result.json()[-1]["url"] == "https://unlisted.example/"


@pytest.mark.spark
def test_spark_gives_the_same_rows(spark, archive, tmp_path):
    inline, distributed = (
        honspark.audit(ARCHIVED, archives=archive, engine=engine, warehouse=tmp_path / engine, report=False).table
        for engine in ("inline", "spark")
    )
    assert distributed.equals(inline)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "categry"], "Give 'Category'"),
        (["--out", "rows.docx"], "ends in one of .xlsx"),
        (["--checklist", "discern"], "Cannot read the checklist discern"),
        (["--checklist", "honcode", "jama"], "write --checklist before each"),
        (["--out", "{sheet}"], "would overwrite the input"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(study, tmp_path, arguments, message):
    arguments = [text.format(sheet=study.sheet) for text in arguments]
    result = run_honspark("audit", study.sheet, *arguments, "--archive", tmp_path, "--warehouse", tmp_path / "w")
    assert result.status == 2 and message in result.err
    assert not (tmp_path / "w").exists()


def test_a_site_without_a_contact_page_is_searched_for_an_address(tmp_path):
    menu = '<a href="/prices">Prices</a> <a href="/surgery">Surgery</a> <a href="/gallery">Gallery</a>'
    routes = {
        "/": f"<nav>{menu}</nav>{PLAIN_PAGE}",
        "/prices": PLAIN_PAGE.replace("Common cold", "Prices"),
        "/surgery": f'{PLAIN_PAGE}<p>Write to us at <a href="mailto:desk@guide.example">desk@guide.example</a>.</p>',
    }
    with serve_routes(routes) as server:
        (row,) = honspark.audit(server.url, warehouse=tmp_path, delay=0, verify=False, report=False).table.to_pylist()
    assert (row["contact"], row["contact_url"].rpartition("/")[2]) == ("met", "surgery")
    assert "/gallery" not in [request.path for request in server.requests]
