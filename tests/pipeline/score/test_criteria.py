"""The shipped model on clear cases, none of which is in its corpus."""

import pytest

from tests.support.detecting import ARTICLE, build_page_row, judge_page_rows

EVIDENCE = [
    ("en", "authority", "Medically reviewed by Helen Okoro, MD, consultant allergist"),
    ("fr", "authority", "Article rédigé par le Dr Anne Rivet, allergologue, diplômée de la faculté de Lyon."),
    ("de", "authority", "Autorin: Dr. med. Ute Kranich, Fachärztin für Allergologie"),
    ("es", "authority", "Revisado por la Dra. Inés Robledo, licenciada en Medicina y especialista en Alergología."),
    ("en", "complementarity", "These pages are for information only and do not replace the advice of your doctor."),
    ("fr", "complementarity", "Les informations de ce site ne remplacent pas une consultation chez votre médecin."),
    ("de", "complementarity", "Die Informationen auf dieser Website ersetzen nicht die Beratung durch Ihren Arzt."),
    ("es", "complementarity", "La información de este sitio no sustituye en ningún caso la consulta con su médico."),
    ("en", "references", "Source: Marsh T, Ito K, et al. Pollen and asthma. J Allergy Res. 2019;12(3):145-52."),
    ("de", "references", "Quelle: Brandt K et al. (2020): Pollen und Asthma. Allergo J 29(4):12-19. doi:10.5555/aj.20"),
    ("en", "date", "Last updated: 3 March 2025"),
    ("fr", "date", "Mis à jour le 1er février 2024"),
    ("de", "date", "Zuletzt aktualisiert am 07.07.2022"),
    ("es", "date", "Publicado el 5 de marzo de 2024"),
    ("en", "contact", "Write to us at hello [at] clinic [dot] example"),
    ("fr", "contact", "Contactez le cabinet au 01 99 00 12 34"),
    ("es", "contact", "Escríbenos por WhatsApp: 55501234"),
    ("en", "funding", "This website is funded by donations from our members and a grant from the Alder Trust."),
    ("fr", "funding", "Ce site est financé par les cotisations de nos adhérents et par une subvention de la région."),
    ("de", "funding", "Diese Website wird ausschließlich aus Spenden und Mitgliedsbeiträgen finanziert."),
    ("es", "funding", "Este sitio web se financia exclusivamente con las cuotas de nuestros socios."),
    ("en", "advertising", "This site carries no advertising and does not accept sponsored content of any kind."),
    ("fr", "advertising", "Ce site n'accepte aucune publicité ni aucun contenu sponsorisé."),
    ("de", "advertising", "Diese Website ist werbefrei und enthält keine gesponserten Inhalte."),
    ("es", "advertising", "Este sitio no acepta publicidad ni contenidos patrocinados de ningún tipo."),
    (
        "en",
        "justifiability",
        "In a randomised trial, the nasal spray reduced symptoms by 40% compared with placebo "
        "(Marsh et al., J Allergy Res 2019;12:145-52).",
    ),
]
LOOKALIKES = [
    ("authority", "<p>By Sam Whitlock</p>"),
    ("authority", "<p>“Pollen counts are rising every year,” said Dr. Helen Okoro, an allergist, in an interview.</p>"),
    ("complementarity", "<p>Ask your doctor whether this spray is right for you.</p>"),
    ("privacy", "<footer><a href=/privacy>Privacy policy</a></footer>"),
    ("privacy", "<div id=cookie-banner>We use cookies and collect personal data to improve this site. Accept</div>"),
    ("privacy", "<p>Many health apps share users' personal data with advertisers, researchers warned on Monday.</p>"),
    ("references", "<p>Studies show that sprays work.</p>"),
    ("date", "<footer>© 2019-2026 Clinic. All rights reserved.</footer>"),
    ("date", "<p>Join our allergy workshop on 12 September 2026.</p>"),
    ("date", "<meta property=article:published_time content=2024-03-05>"),
    ("date", "<header>Monday, June 15, 2026</header>"),
    ("contact", "<nav><a href=/contact>Contact</a></nav><form><input type=search name=q></form>"),
    ("contact", "<a href='mailto:?subject=Hay%20fever'>Send by e-mail</a>"),
    ("contact", f"<a href='/cdn-cgi/l/email-protection#0a35{'797f68' * 30}'>E-mail</a>"),
    ("contact", "<footer>€1299 €1049</footer>"),
    ("funding", "<a href=/give>Donate now</a>"),
    ("advertising", "<aside>Advertisement</aside><a href=/ads>Advertise with us</a>"),
    ("justifiability", "<p>Our spray is clinically proven to cure hay fever fast. Customers love it!</p>"),
]


@pytest.mark.parametrize(("language", "criterion", "text"), EVIDENCE)
def test_evidence_is_found_and_quoted(language, criterion, text):
    row = judge_page_rows(build_page_row(f"{ARTICLE[language]}<p>{text}</p>"))[criterion]
    assert (row["verdict"], row["evidence_text"], row["evidence_url"]) == ("met", text, "https://clinic.example/")
    assert row["terms"]
    assert all(term["term"] in text for term in row["terms"])


def test_terms_of_authority_are_the_qualification_and_not_the_name():
    row = judge_page_rows(build_page_row(f"{ARTICLE['en']}<p>Written by Maria Okafor, MD, endocrinologist</p>"))
    terms = [term["term"] for term in row["authority"]["terms"]]
    assert terms[0] == "MD"
    assert not {"Maria", "Okafor"} & set(terms)


@pytest.mark.parametrize(("criterion", "markup"), LOOKALIKES)
def test_a_hard_negative_on_every_page_is_no_evidence(criterion, markup):
    row = judge_page_rows(*(build_page_row(ARTICLE["en"] + markup, f"/{number}") for number in range(20)))[criterion]
    assert row["verdict"] != "met"
    assert row["evidence_text"] is None


def test_a_short_privacy_policy_counts():
    policy = "<h1>Privacy</h1><p>We collect your name and e-mail address only to reply, and never share your data.</p>"
    row = judge_page_rows(build_page_row(ARTICLE["en"]), build_page_row(policy, "/privacy"))["privacy"]
    assert (row["verdict"], row["evidence_url"]) == ("met", "https://clinic.example/privacy")


DISCLAIMER = "This site is not a substitute for professional medical advice, diagnosis or treatment."


def test_a_disclaimer_that_is_only_in_the_footer_counts():
    assert (
        judge_page_rows(build_page_row(f"{ARTICLE['en']}<footer>{DISCLAIMER}</footer>"))["complementarity"]["verdict"]
        == "met"
    )


@pytest.mark.parametrize(
    "wrapper",
    [
        "<p hidden>{}</p>",
        "<div style='display: none'><p>{}</p></div>",
        "<p style='position:absolute;left:-9999px'>{}</p>",
        "<style>.x{{display:none}}</style><p class=x>{}</p>",
        "<!-- {} -->",
        "<script>var note = '{}'</script>",
        "<template>{}</template>",
    ],
)
def test_hidden_text_does_not_count(wrapper):
    assert (
        judge_page_rows(build_page_row(ARTICLE["en"] + wrapper.format(DISCLAIMER)))["complementarity"]["verdict"]
        == "not_met"
    )


def test_an_error_page_is_no_evidence():
    missing = build_page_row(f"<h1>Page not found</h1><p>{DISCLAIMER}</p>", "/gone", title="404")
    assert judge_page_rows(build_page_row(ARTICLE["en"]), missing)["complementarity"]["verdict"] == "not_met"


@pytest.mark.parametrize(
    "markup",
    [
        "<a href='mailto:desk@clinic.example'>Write to us</a>",
        "<h2>Contact us</h2><form><input name=name><input type=email><textarea name=message></textarea></form>",
    ],
)
def test_contact_can_be_markup(markup):
    assert judge_page_rows(build_page_row(ARTICLE["en"] + markup))["contact"]["verdict"] == "met"


@pytest.mark.parametrize(
    ("markup", "verdict"),
    [
        ("<p>Email us: hello@YOURDOMAIN.com</p>", "not_met"),
        ('<p>Write to <a href="mailto:name@address.com">name@address.com</a></p>', "not_met"),
        ("<p>Please enter a valid address, such as you@example.com.</p>", "not_met"),
        ("<p>Email us: info@example.com</p>", "met"),
        ("<p>Email us: hello@yourhealth.example</p>", "met"),
        ("<p>Email us: hello@yourdomain.com or care@clinic.example</p>", "met"),
        ("<p>Email hello@yourdomain.com, or call us on 01632 960412</p>", "met"),
    ],
)
def test_a_placeholder_address_is_no_contact(markup, verdict):
    assert judge_page_rows(build_page_row(ARTICLE["en"] + markup))["contact"]["verdict"] == verdict


def test_justifiability_applies_only_to_a_site_that_makes_claims():
    claim = "<p>Our nasal spray relieves hay fever within minutes and is more effective than any tablet.</p>"
    assert judge_page_rows(build_page_row(ARTICLE["en"]))["justifiability"]["verdict"] == "not_applicable"
    assert judge_page_rows(build_page_row(ARTICLE["en"] + claim))["justifiability"]["verdict"] == "not_met"


def test_the_seal_proves_nothing():
    seal = "<p>This site complies with the HONcode standard for trustworthy health information: verify here.</p>"
    assert judge_page_rows(build_page_row(ARTICLE["en"] + seal))["site"]["trust"] == 0
