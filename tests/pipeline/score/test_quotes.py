"""A quote proves its criterion without the rest of the page."""

import pytest

from honspark.pipeline.score.evidence import parse_candidates
from tests.support.detecting import ARTICLE, build_page_row, judge_page_rows, score_page_rows

CITATION = "Marsh T, Ito K, et al. Nasal spray for hay fever: a randomised trial. J Allergy Res. 2019;12(3):145-52."
OTHER_CITATION = "Lind P, Okafor B, et al. Pollen counts in northern cities. Clin Aerobiol. 2016;4(1):11-19."
CLAIM = "In a randomised trial, the nasal spray reduced symptoms by 40% compared with placebo [2]."
SOURCE_URL = "https://pubmed.ncbi.nlm.nih.gov/90412871/"
DEGREE = "I am a registered dietitian with a master's degree in clinical nutrition."
FILLER = "<p>The practice is on the second floor, and there is a lift.</p>"


@pytest.mark.parametrize(
    ("criterion", "markup", "expected"),
    [
        (
            "authority",
            "<h2>Helen Okoro</h2><p>Registered dietitian, MSc in clinical nutrition</p>",
            "Helen Okoro Registered dietitian, MSc in clinical nutrition",
        ),
        ("authority", f"<h2>Helen Okoro</h2>{FILLER}<p>{DEGREE}</p>", f"Helen Okoro … {DEGREE}"),
        (
            "justifiability",
            f"<p>{CLAIM}</p>{FILLER}<h2>References</h2><ol><li>{OTHER_CITATION}<li>{CITATION}</ol>",
            f"{CLAIM} … {CITATION}",
        ),
        (
            "references",
            f"<p>The spray reduces sneezing in most adults, <a href='{SOURCE_URL}'>a trial found</a>.</p>",
            f"The spray reduces sneezing in most adults, a trial found. … [link] {SOURCE_URL}",
        ),
        ("date", "<h1>Hay fever</h1><p>By Tom Lind</p><p>3 March 2025</p>", "Hay fever … 3 March 2025"),
        ("date", "<dl><dt>Last reviewed<dd>3 March 2025</dl>", "Last reviewed 3 March 2025"),
        (
            "complementarity",
            "<p>These pages are for information only and</p><p>do not replace the advice of your doctor.</p>",
            "These pages are for information only and do not replace the advice of your doctor.",
        ),
        ("contact", "<p>Phone: <a href='tel:+441632960412'>01632 960412</a></p>", "Phone: 01632 960412"),
        (
            "contact",
            "<p><a href='tel:+441632960412'>Call us</a></p><footer>Write to us at desk@clinic.example</footer>",
            "Write to us at desk@clinic.example",
        ),
    ],
)
def test_widened_quote_includes_its_name_label_or_source(criterion, markup, expected):
    assert judge_page_rows(build_page_row(ARTICLE["en"] + markup))[criterion]["evidence_text"] == expected


def test_a_name_is_not_joined_with_the_next_person():
    people = "<h2>Our doctors</h2><p>Dr. Helen Okoro, MD</p><p>Dr. Tom Lind, MD</p>"
    quote = judge_page_rows(build_page_row(ARTICLE["en"] + people))["authority"]["evidence_text"]
    assert quote.removeprefix("Our doctors ") in ("Dr. Helen Okoro, MD", "Dr. Tom Lind, MD")


def list_quotes(criterion, markup):
    (serialized,) = score_page_rows(build_page_row(ARTICLE["en"] + markup))["candidates"].to_pylist()
    candidates = [candidate for candidate in parse_candidates(serialized) if candidate.criterion == criterion]
    return [quote for candidate in candidates for quote in (candidate.quote, *candidate.alternatives)]


def test_the_verifier_is_offered_each_neighbour_of_a_date():
    quotes = list_quotes("date", "<p>By Tom Lind</p><p>3 March 2025</p><p>4 min read</p>")
    assert {"3 March 2025", "By Tom Lind 3 March 2025", "3 March 2025 4 min read"} <= set(quotes)


def test_a_claim_without_a_marker_is_offered_with_the_source_on_its_topic():
    claim = CLAIM.replace(" [2]", "")
    sources = f"<h2>References</h2><ul><li>{OTHER_CITATION}<li>{CITATION}</ul>"
    assert f"{claim} … {CITATION}" in list_quotes("justifiability", f"<p>{claim}</p>{FILLER}{sources}")


def test_a_claim_is_not_offered_with_the_heading_of_the_next_section():
    quotes = list_quotes("justifiability", f"<p>{CLAIM}</p><h2>Parking</h2>{FILLER}<ol><li>{CITATION}</ol>")
    assert CLAIM in quotes
    assert f"{CLAIM} Parking" not in quotes


def test_a_link_that_spells_out_its_target_is_quoted_once():
    quotes = list_quotes("references", f"<p>Source: <a href='{SOURCE_URL}'>{SOURCE_URL}</a></p>")
    assert max(quote.count(SOURCE_URL) for quote in quotes) == 1


def test_a_postal_address_without_a_known_format_is_a_contact():
    address = "Write to the practice at Kalevankatu 14 B, 00100 Helsinki"
    assert judge_page_rows(build_page_row(f"<p>{address}</p>"))["contact"]["evidence_text"] == address


def test_a_telephone_is_quoted_rather_than_a_fax():
    numbers = "<p>Fax: 01632 960413</p><p>Opening hours vary.</p><p>Phone: 01632 960412</p>"
    assert "960412" in judge_page_rows(build_page_row(ARTICLE["en"] + numbers))["contact"]["evidence_text"]


@pytest.mark.parametrize(
    "address", ["Write to the practice at 8 Cobden Row, Ludlow SY8 1QZ.", "Our address: 7 Mill Lane, Dublin 4"]
)
def test_a_postcode_needs_no_run_of_digits(address):
    assert address in list_quotes("contact", f"<p>{address}</p>")
