"""A few fictional pages to search, each known by the last part of its URL."""

import secrets

import honspark
from tests.support.warcs import DATE, write_warc

DISCLOSURES = (
    "<footer><p>Contact us by e-mail: <a href='mailto:editor@open.example'>editor@open.example</a></p>"
    "<p>The information on this site does not replace the advice of your doctor or another health professional.</p>"
    "<p>This website is funded by a grant from a public foundation. We do not accept any advertising.</p></footer>"
)
GOUT = (
    "Gout is a painful swelling of a joint that comes from crystals of uric acid. An episode of gout often starts at "
    "night in the big toe, and rest and ice will help while it lasts."
)
FILLER = (
    "We have written this page for the people who visit our shop, and we hope that you will enjoy reading all of it."
)


def build_page(title, text, around=""):
    return f"<html><head><title>{title}</title></head><body><main><p>{text}</p></main>{around}</body></html>"


PAGES = {
    "https://open.example/gout": build_page("Gout", GOUT, DISCLOSURES),
    "https://shut.example/gout-copy": build_page("Gout", GOUT),
    "https://open.example/infarction": build_page(
        "After an infarction",
        "Last updated: 5 March 2024</p><p>A myocardial infarction happens when a coronary artery is blocked. Aspirin "
        "is given at once, and most patients are then treated in a hospital for some days.",
        "<nav><a href='/gout'>Zebra menu</a></nav>" + DISCLOSURES,
    ),
    "https://shut.example/attack": build_page(
        "Warning signs",
        "Last updated: 2 June 2015</p><p>A heart attack often begins with pressure in the chest. A blocked coronary "
        "artery is the cause, so call an ambulance and do not wait for it to pass.",
    ),
    "https://blog.shut.example/pressure": build_page(
        "Blood pressure",
        "Your blood pressure rises when you are running. Those who have high readings should have them checked "
        "again, and should ask whether aspirin is right for them.",
    ),
    "https://shut.example/cuff": build_page(
        "The cuff",
        "The pressure of the cuff stops the flow of blood for a moment, which some children find uncomfortable.",
    ),
    "https://sante.example/infarctus": build_page(
        "Le cœur",
        "Un infarctus du myocarde survient quand une artère est bouchée. Les médecins donnent des médicaments dès que "
        "les malades sont arrivés dans le service des urgences.",
    ),
    "https://herz.example/herzinfarkt": build_page(
        "Das Herz",
        "Ein Herzinfarkt entsteht, wenn ein Gefäß verschlossen ist. Die Krankheiten des Herzens werden bei uns in "
        "der Klinik behandelt und danach weiter beobachtet.",
    ),
    "https://salud.example/infarto": build_page(
        "El corazón",
        "Un infarto de miocardio ocurre cuando una arteria se bloquea. Los tratamientos que se dan en el hospital "
        "son muy eficaces para la mayoría de las personas.",
    ),
    "https://shut.example/markup": build_page(
        "&lt;script&gt;alert(1)&lt;/script&gt; \x1b[31m",
        f"Quokka &lt;img src=x onerror=alert(2)&gt; \x1b]0;owned\x07 [bold]text[/bold]. {FILLER}",
    ),
}


def score_pages(warehouse, pages, date=DATE):
    archive = write_warc(warehouse / f"crawls/{secrets.token_hex(4)}.warc.gz", pages, date=date)
    honspark.score(archive, warehouse=warehouse, engine="inline", verify=False, coverage="complete")
    return archive


def build_test_index(directory, pages, **options):
    score_pages(directory / "warehouse", pages)
    honspark.build_index(directory / "warehouse", **options)
    return honspark.open_index(directory / "warehouse")


def get_hit_names(results):
    return [hit.url.rpartition("/")[2] for hit in results]
