"""Fictional pages and checklists for audits."""

from pathlib import Path

from examples.serve import __file__ as examples_file
from tests.support.warcs import build_pdf
from tests.support.watching import load_example_pages

EXAMPLE_CHECKLIST = Path(examples_file).parent / "checklists" / "editorial.toml"
EXAMPLE_EXTRACTS = EXAMPLE_CHECKLIST.with_name("editorial-extracts.csv")
PARAGRAPH = (
    "A cold is an infection of the nose and throat. Most people feel better within a week. Rest and drink water. "
)
PLAIN_PAGE = (
    '<title>Colds</title><nav><a href="/">Home</a> Our wonderful departmental directory</nav>'
    f"<main><h1>Common cold</h1>{f'<p>{PARAGRAPH}</p>' * 6}</main>"
    '<div class="cookie-banner">We use cookies to personalize your experience.</div>'
    '<footer><p>Incomprehensible administrative boilerplate.</p><a href="/privacy.html">Privacy</a></footer>'
)
PLAIN_WORD_COUNT = 2 + 6 * len(PARAGRAPH.split())
LEAFLET = build_pdf(f"Last updated: 3 March 2025\n{PARAGRAPH}\n{PARAGRAPH}")
QUESTIONS = """
name = "quality"
version = 2

[items.balanced]
question = "Does the page give both benefits and harms?"

[items.clarity]
question = "How clear is the page?"
scale = [1, 5]
"""


def build_site_pages(host="guide.example"):
    """The conformant example site, with a page that has no author, date or source."""
    pages = load_example_pages() | {"/colds.html": PLAIN_PAGE}
    return {f"https://{host}{path}": page for path, page in pages.items()}


STATEMENT = "Our writers have no financial relationships with drug companies and no conflicts of interest."
