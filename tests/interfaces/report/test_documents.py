import re
import string
from datetime import date, timedelta

import pypdfium2
import pytest
from python_calamine import CalamineWorkbook

from honspark import UsageError, Warehouse, write_compliance_report, write_letter, write_site_report
from honspark.apps.review import Decision, store_decision
from honspark.checklists import CRITERIA, CRITERION_NAMES
from honspark.interfaces.report.compliance import build_compliance_report
from honspark.interfaces.report.messages import get_recommendation, load_messages
from honspark.interfaces.report.periods import Period, parse_period
from honspark.languages import DEFAULT_LANGUAGE, LANGUAGES, LANGUAGES_BY_CODE
from tests.support.commands import run_honspark
from tests.support.desks import start_desk
from tests.support.results import MARKUP, ParsedHtml, build_alert, build_site_rows, get_test_date, write_run

TRANSLATED = LANGUAGES[1:]
FORMULA = '=HYPERLINK("https://other.example")'


def build_entry(site, status="certified", on=1, **more):
    return {"site": site, "status": status, "changed_at": get_test_date(on), "status_since": get_test_date(on)} | more


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """In March 2026, a.example adds its funding, b.example loses its privacy policy, and c.example is revoked."""
    warehouse = Warehouse(tmp_path_factory.mktemp("warehouse"))
    rounds = {
        2: {"a": ["funding"], "b": [], "c": ["date"], "applicant": ["date"], "outsider": ["date"]},
        20: {"a": [], "b": ["privacy"]},
    }
    for day, sites in rounds.items():
        alerts = [build_alert(f"{name}.example", raised_at=get_test_date(day)) for name in ("c" if day == 2 else "b")]
        rows = [build_site_rows(f"{name}.example", missing, on=day) for name, missing in sites.items()]
        write_run(warehouse, f"day-{day}", rows, alerts=alerts)
    localized = [
        build_site_rows(f"{code}.example", ["funding", "date"], ["privacy"], text="§", language=code, on=2, health=0)
        for code in TRANSLATED
    ]
    write_run(warehouse, "languages", localized, alerts=[build_alert("pl.example", criterion="contact")])
    entries = [
        build_entry("a.example", certificate="0042", owner=FORMULA, expires_on=date(2026, 5, 1)),
        build_entry("b.example", owner=MARKUP, expires_on=date(2027, 1, 1)),
        *(build_entry(*entry) for entry in [("c.example",), ("c.example", "revoked", 10), ("unchecked.example",)]),
        build_entry("applicant.example", "applicant"),
    ]
    warehouse.append_rows("registry_log", entries)
    for site, criterion, run_id, note in [
        ("a.example", "contact", "day-20", "INTERNAL"),
        ("pl.example", "funding", "languages", "INTERNAL"),
        ("pl.example", "date", "languages", "Prosimy o datę."),
    ]:
        fields = {"note": note, "share_note": note != "INTERNAL", "model_verdict": "met", "model_run_id": run_id}
        store_decision(warehouse, Decision(site, criterion, "not_met", "Ada", **fields))
    return warehouse


def read_pdf_text(source):
    return " ".join(" ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(source)).split())


def read_sheets(path):
    workbook = CalamineWorkbook.from_path(path)
    tables = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
    }
    return {name: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for name, rows in tables.items()}


def list_sites(rows):
    return [row["site"] for row in rows]


def test_trend_follows_the_registry_the_captures_and_the_reviews(warehouse):
    report = build_compliance_report(warehouse, parse_period("2026-03"))
    assert [(point.day.day, point.sites, point.judged, point.compliant) for point in report.trend] == [
        (28, 4, 0, 0),
        (7, 4, 3, 1),
        (14, 3, 2, 1),
        (21, 3, 2, 0),
        (28, 3, 2, 0),
        (31, 3, 2, 0),
    ]
    assert [point.get_met_percent("contact") for point in report.trend[2:4]] == [100, 50]
    assert (list_sites(report.open_alerts), list_sites(report.resolved_alerts)) == (["b.example"], ["c.example"])
    assert (list_sites(report.expiring), list_sites(report.status_changes)) == (["a.example"], ["c.example"])
    expected = warehouse.rows("SELECT criterion, sum(met) AS met FROM compliance GROUP BY ALL")
    assert {name: counts["met"] for name, counts in report.trend[-1].counts.items()} == {
        row["criterion"]: row["met"] for row in expected
    }


def test_an_earlier_period_shows_the_alerts_as_they_were(warehouse):
    report = build_compliance_report(warehouse, parse_period(end="5 March 2026"))
    assert (list_sites(report.open_alerts), report.resolved_alerts) == (["c.example"], [])


def test_the_command_writes_three_formats_in_which_text_stays_text(warehouse, tmp_path):
    result = run_honspark("compliance", "2026-q1", "--warehouse", warehouse.location, "--out", tmp_path)
    html, pdf, workbook = result.out.splitlines()
    page = ParsedHtml((tmp_path / html).read_text(encoding="utf-8"))
    page.assert_inert()
    for text in (page.text, read_pdf_text(pdf)):
        assert "0 of the 2 judged sites" in text and "The certificate was revoked." in text and "INTERNAL" not in text
        assert "Not checked yet." in text
    sheets = read_sheets(workbook)
    assert [(row["site"], row["trust"], row["contact"]) for row in sheets["Sites"]] == [
        ("unchecked.example", "", ""),
        ("a.example", 89, "not_met"),
        ("b.example", 89, "met"),
    ]
    assert [(row["certificate"], row["owner"]) for row in sheets["Expiring"]] == [("0042", FORMULA)]
    assert type(sheets["Expiring"][0]["expires_on"]) is date


def test_a_file_replaces_the_stored_registry(warehouse, tmp_path):
    registry = tmp_path / "registry.csv"
    registry.write_text("url;status;expiry\noutsider.example;certified;30 April 2026\nb.example;revoked;\n")
    (path,) = write_compliance_report(warehouse, "2026-03", registry=registry, out=tmp_path / "report.xlsx")
    sheets = read_sheets(path)
    assert list_sites(sheets["Sites"]) == list_sites(sheets["Expiring"]) == ["outsider.example"]


def test_without_a_registry_every_site_counts(tmp_path):
    warehouse = write_run(Warehouse(tmp_path), "march", [build_site_rows("a.example")])
    (path,) = write_compliance_report(warehouse, out=tmp_path / "report.html")
    assert "1 of the 1 judged site" in path.read_text() and "There is no registry" in path.read_text()


@pytest.mark.parametrize(
    "arguments", [{"name": "2026-13"}, {"name": "2026", "end": "2026-05-01"}, {"start": "03/04/2026"}, {"name": "2999"}]
)
def test_an_invalid_period_is_refused(arguments):
    with pytest.raises(UsageError):
        parse_period(**arguments)


@pytest.mark.parametrize("day_count", [1, 7, 8, 90, 92, 365, 400, 7000])
def test_a_trend_has_few_distinct_days(day_count):
    days = Period(date(2000, 1, 1), date(2000, 1, 1) + timedelta(day_count - 1)).list_trend_days()
    assert days == sorted(set(days)) and 2 <= len(days) <= 15


def flatten_catalog(code):
    catalog = LANGUAGES_BY_CODE[code].load_data("report", dict)
    texts = {}
    for key, value in catalog.items():
        is_table = isinstance(value, dict) and "one" not in value
        entries = {f"{key}.{name}": text for name, text in value.items()} if is_table else {key: value}
        texts |= {name: text["other"] if isinstance(text, dict) else text for name, text in entries.items()}
    return {key: text for key, text in texts.items() if key != "date_pattern"}


@pytest.mark.parametrize("code", TRANSLATED)
def test_a_catalog_has_every_message_with_its_placeholders(code):
    def list_fields(text):
        return {field for _, field, _, _ in string.Formatter().parse(text) if field}

    english, translated = flatten_catalog(DEFAULT_LANGUAGE.code), flatten_catalog(code)
    assert {key: list_fields(translated[key]) for key in english} == {key: list_fields(english[key]) for key in english}
    messages = load_messages(code)
    assert list(messages.get_table("titles")) == list(messages.get_table("descriptions")) == list(CRITERION_NAMES)
    assert set(messages.get_table("reasons")) == set(load_messages("fr").get_table("reasons"))


@pytest.mark.parametrize("code", TRANSLATED)
def test_report_and_letter_have_no_english(warehouse, code, tmp_path):
    english = [*flatten_catalog(DEFAULT_LANGUAGE.code).values(), *(criterion.description for criterion in CRITERIA)]
    phrases = {part.strip() for text in english for part in re.split(r"{\w+}|\*\*", text) if len(part.split()) > 1}
    report = write_site_report(warehouse, f"{code}.example", out=tmp_path)
    (letter,) = write_letter(warehouse, f"{code}.example", reply_by="2026-05-01", out=tmp_path / "letter.html")
    for path in (report, letter):
        page = ParsedHtml(path.read_text(encoding="utf-8"))
        text = " ".join([page.text, *page.get_attribute_values("aria-label"), *page.get_attribute_values("title")])
        action = " ".join(get_recommendation("funding", code).action.split())  # as `page.text` has it
        assert page.get_attribute_values("lang")[0] == code and action in text
        assert [phrase for phrase in phrases if phrase in text and phrase != "· run"] == []
        assert not re.search(r"\b(the|and|not|Mar|INTERNAL)\b", text)


def test_the_desk_serves_the_letter_and_the_report_as_pdf(warehouse):
    with start_desk(warehouse=warehouse.location) as desk:
        options = {"site": "https://pl.example/a", "sender": f"Ada\n{MARKUP}", "reply_by": "2026-05-01"}
        text = read_pdf_text(desk.get("/api/reports/letter", params=options | {"format": "pdf"}).content)
        assert "Prosimy o datę." in text and "1 maja 2026" in text and "INTERNAL" not in text
        assert "zmianę w zakresie: Kontakt" in text
        page = ParsedHtml(desk.get("/api/reports/letter", params=options | {"language": "English"}).text)
        page.assert_inert()
        assert "Dear Sir or Madam" in page.text
        assert desk.get("/api/reports/letter", params=options | {"language": "xx"}).status_code == 400
        report = desk.get("/api/reports/compliance?period=2026&format=pdf")
        assert "compliance_2026-01-01_2026-12-31.pdf" in report.headers["content-disposition"]
        assert "Compliance by criterion" in read_pdf_text(report.content)


def test_a_report_does_not_claim_every_disclosure_above_an_open_alert(tmp_path):
    warehouse = write_run(Warehouse(tmp_path), "a", [build_site_rows("a.example")], alerts=[build_alert("a.example")])
    text = ParsedHtml(write_site_report(warehouse, "a.example").read_text(encoding="utf-8")).text
    assert "all 9" not in text and "an open alert on: privacy" in text
