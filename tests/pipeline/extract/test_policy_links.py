import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.checklists import POLICY_KINDS
from honspark.pipeline.extract.policy_links import PolicyKind, classify_policy_link


@pytest.mark.parametrize(
    ("url", "text", "kinds"),
    [
        ("https://a.example/privacy-policy-2/", "", PolicyKind.PRIVACY),
        ("/files/PrivacyNotice2024.PDF", "", PolicyKind.PRIVACY),
        ("politique-de-confidentialit%C3%A9.html", "", PolicyKind.PRIVACY),
        ("/about/index.php", "", PolicyKind.ABOUT),
        ("/ueberuns.html", "", PolicyKind.ABOUT),
        ("", "¿QUIÉNES SOMOS?", PolicyKind.ABOUT),
        ("index.php?lang=de&page=impressum", "", PolicyKind.LEGAL),
        ("/17", "Impressum & Datenschutz", PolicyKind.LEGAL | PolicyKind.PRIVACY),
        ("/contactus.aspx#form", "", PolicyKind.CONTACT),
        ("", "Anfahrt & Kontakt", PolicyKind.CONTACT),
        ("", "Affiliate\xa0disclosure", PolicyKind.EDITORIAL),
    ],
)
def test_policy_links(url, text, kinds):
    assert classify_policy_link(url, text) == kinds


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("/contact-dermatitis", "Contact lenses"),
        ("/kontaktlinsen", "Lentes de contacto"),
        ("/about-diabetes", "All about drugs"),
        ("/glossary/medical-terms", "Medical terms"),
        ("https://contact.example", ""),
        ("/login?next=%2Fprivacy", ""),
        ("/news/why-your-fitness-app-is-bad-for-your-privacy", "Why your fitness app is bad for your privacy"),
    ],
)
def test_similar_links_are_not_policy_links(url, text):
    assert classify_policy_link(url, text) == 0


def test_names_follow_the_bits():
    assert [1 << POLICY_KINDS.index(kind.name.lower()) for kind in PolicyKind] == list(PolicyKind)


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_text_only_adds_kinds(url, text):
    assert classify_policy_link(url, text) == classify_policy_link(url) | classify_policy_link("", text)
