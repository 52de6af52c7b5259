import pytest

from tests.support.detecting import ARTICLE, build_page_row, score_page_rows

REAL_TITLES = [
    "500 mg paracetamol: dosage",
    "500-mg-Tabletten",
    "500 - 1000 mg",
    "500,000 people have asthma",
    "500+ recipes",
    "404 patients",
    "404 patients in a trial | Clinic",
    "401(k) plans for nurses",
    "Vitamin C 500",
    "Paracetamol - 500",
    "410 - Acute myocardial infarction",
    "Error: 500 mg instead of 50",
    "Medication error",
    "Nothing found on your scan? What comes next",
    "Not found in blood tests: rare allergies",
    "High salt content found in bread",
    "Maternity service unavailable on Sundays",
    "500 mg de paracétamol : posologie",
    "Erreur médicale : vos droits",
    "400 µg Folsäure",
    "Fehler: die häufigsten beim Inhalieren",
    "403 pacientes con asma",
    "Error de refracción",
]
ERROR_TITLES = [
    "404",
    "500",
    "Error",
    "404 | Clinic",
    "Clinic - 404",
    "404 Not Found",
    "Error 404 (Not Found)!!1",
    "Oops! That page can’t be found.",
    "Page not found - Clinic",
    "Nothing Found",
    "Nothing found for About",
    "403 - Forbidden: Access is denied.",
    "HTTP Error 500",
    "500 Internal Server Error",
    "502 Bad Gateway",
    "503 Service Temporarily Unavailable",
    "504 Gateway Time-out",
    "410 Gone",
    "Erreur 404 - Clinique",
    "Erreur 500",
    "Page introuvable",
    "404-Fehler",
    "Fehler 503 | Praxis",
    "Seite nicht gefunden",
    "Error 500 - Error interno del servidor",
    "Página no encontrada",
]
PARAGRAPH = ARTICLE["en"].partition("</h1>")[2]


def get_problem(markup, title="Clinic"):
    return score_page_rows(build_page_row(markup, title=title))["problem"][0].as_py()


@pytest.mark.parametrize("title", REAL_TITLES + ERROR_TITLES)
def test_title_identifies_an_error_page(title):
    expected = "error_page" if title in ERROR_TITLES else None
    assert get_problem(f"<h1>{title}</h1>{PARAGRAPH}", title) == expected


@pytest.mark.parametrize(
    ("markup", "title", "expected"),
    [
        (f"<h2>500</h2><p>patients a year</p>{PARAGRAPH}", "Clinic", None),
        (f"<h2>500</h2><p>Something went wrong.</p>{PARAGRAPH}", "Clinic", "error_page"),
        (f"<p>Une erreur est survenue.</p>{PARAGRAPH}", "500 | Clinique", "error_page"),
        (f"<p>The page you requested is gone.</p>{PARAGRAPH}", "404 Clinic", "error_page"),
        ("<p>Back to the home page</p>", "503 | Clinic", "error_page"),
    ],
)
def test_ambiguous_status_code_depends_on_the_text(markup, title, expected):
    assert get_problem(markup, title) == expected
