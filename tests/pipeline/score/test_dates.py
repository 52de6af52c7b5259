from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.detecting import ARTICLE, build_page_row, score_page_rows

MONTHS = {
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
}
SPELLINGS = [
    ("en", "Published {day:%B} {day.day}, {day.year}"),
    ("en", "Posted on {day.day} {day:%b %Y}"),
    ("en", "Published: {day:%Y-%m-%d}"),
    ("en", "Published: {day:%m/%d/%Y}"),
    ("en", "Last updated: {day:%a %b %d} 12:43:01 {day.year}"),
    ("fr", "Publié le {day.day} {month} {day.year}"),
    ("fr", "Publié le {day:%d/%m/%Y}"),
    ("de", "Veröffentlicht am {day.day}. {month} {day.year}"),
    ("de", "Veröffentlicht am {day:%d.%m.%Y}"),
    ("es", "Publicado el {day.day} de {month} de {day.year}"),
]


def extract_dates(markup, language="en", **columns):
    (row,) = score_page_rows(build_page_row(ARTICLE[language] + markup, **columns)).to_pylist()
    return row["content_date"], row["updated_date"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dates(date(1996, 1, 1), date(2026, 6, 1)), st.sampled_from(SPELLINGS))
def test_every_spelling_gives_the_day(day, spelling):
    language, template = spelling
    month = MONTHS.get(language, MONTHS["fr"]).split()[day.month - 1]
    assert extract_dates(f"<p>{template.format(day=day, month=month)}</p>", language) == (day, day)


def test_published_and_updated_dates_are_distinguished():
    markup = "<p>Updated <time>9 May 2025</time>, first published 2 January 2020</p><footer>© 2026</footer>"
    assert extract_dates(markup)[1] == date(2025, 5, 9)
    assert extract_dates("<p>Published 2 January 2020. Updated 9 May 2025.</p>") == (date(2020, 1, 2), date(2025, 5, 9))


def test_a_british_site_writes_the_day_first():
    assert extract_dates("<p>Published: 03/04/2020</p>", site="clinic.example.uk")[0] == date(2020, 4, 3)


@pytest.mark.parametrize("text", ["Published 31 February 2020", "Call 01.02.03.04.05", "Version 1.2.10 published"])
def test_other_numbers_give_no_day(text):
    assert extract_dates(f"<p>{text}</p>") == (None, None)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Updated 3 days ago", date(2026, 6, 12)),
        ("en", "Last updated: about three weeks ago", date(2026, 5, 25)),
        ("en", "Published 7 months ago", date(2025, 11, 1)),
        ("en", "Updated an hour ago", date(2026, 6, 15)),
        ("en", "Updated yesterday", date(2026, 6, 14)),
        ("en", "Last updated last month", date(2026, 5, 1)),
        ("fr", "Mis à jour il y a 3 jours", date(2026, 6, 12)),
        ("de", "Aktualisiert vor einer Woche", date(2026, 6, 8)),
        ("es", "Actualizado hace 2 meses", date(2026, 4, 1)),
        ("en", "Updated 2 years ago", None),
        ("en", "Updated every 3 days", None),
        ("en", "I was diagnosed 3 months ago.", None),
        ("en", "Book today", None),
    ],
)
def test_a_relative_date_counts_from_the_capture_if_it_fixes_the_month(language, text, expected):
    assert extract_dates(f"<p>{text}</p>", language) == (expected, expected)
