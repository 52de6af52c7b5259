"""The sentences are model-written."""

from dataclasses import replace

import pytest

from honspark.languages import LANGUAGES
from honspark.pipeline.score.model import load_model, save_model
from tests.support.detecting import build_page_row, judge_page_rows, score_page_rows

SHORT_TEXTS = {
    "en": "Our practice is open on weekdays. Call us to book an appointment.",
    "fr": "Le cabinet est ouvert en semaine. Appelez-nous pour un rendez-vous.",
    "de": "Die Praxis ist werktags geöffnet. Rufen Sie uns für einen Termin an.",
    "es": "La consulta abre entre semana. Llámenos para pedir una cita.",
    "it": "Lo studio è aperto nei giorni feriali. Chiamaci per un appuntamento.",
    "pt": "O consultório abre nos dias úteis. Ligue para marcar uma consulta.",
    "nl": "De praktijk is op werkdagen open. Bel ons voor een afspraak.",
    "pl": "Gabinet jest czynny w dni robocze. Zadzwoń, aby umówić się na wizytę.",
    "sv": "Mottagningen är öppen på vardagar. Ring oss för att boka en tid hos läkaren.",
    "da": "Klinikken har åbent på hverdage. Ring til os for at få en tid hos lægen, og husk dit sundhedskort.",
    "cs": "Ordinace je otevřena v pracovní dny. Zavolejte nám a objednejte se na vyšetření do ambulance.",
    "ro": "Cabinetul este deschis în zilele lucrătoare. Sunați-ne pentru o programare la medicul de familie.",
    "ca": "La consulta és oberta els dies feiners. Truqueu-nos per demanar hora amb el metge de capçalera.",
    "tr": "Muayenehanemiz hafta içi açıktır. Randevu almak için lütfen bizi telefonla arayın.",
    "ru": "Кабинет открыт по будням. Позвоните нам, чтобы записаться на приём.",
    "ja": "診療所は平日に開いています。ご予約はお電話でお願いします。",
}


def build_page(text, declared=None):
    attribute = f' lang="{declared}"' if declared else ""
    return build_page_row("", body=f"<html{attribute}><meta charset=utf-8><p>{text}</p>".encode())


@pytest.mark.parametrize("declared", [None, "en-US", "de", "own"])
def test_a_short_page_is_identified_whatever_it_declares(declared):
    pages = [build_page(text, code if declared == "own" else declared) for code, text in SHORT_TEXTS.items()]
    assert score_page_rows(*pages)["language"].to_pylist() == list(SHORT_TEXTS)


def test_the_declared_language_decides_only_with_support_from_the_text():
    pages = [build_page("Consulta de pediatria", "pt-BR"), build_page("2024 · 12 · 31 · 555 0100 200", "nl")]
    assert score_page_rows(*pages)["language"].to_pylist() == ["pt", None]


def test_a_page_of_one_passage_is_not_identified_by_its_first_sentences_alone():
    page = build_page(" ".join([SHORT_TEXTS["fr"]] * 2 + [SHORT_TEXTS["en"]] * 12))
    assert score_page_rows(page)["language"].to_pylist() == ["en"]


def test_a_model_gives_unknown_for_a_language_that_it_was_not_trained_on(tmp_path):
    page = build_page(SHORT_TEXTS["nl"])
    for languages, verdict in ((LANGUAGES[:4], "unknown"), (LANGUAGES, "not_met")):
        save_model(replace(load_model(), languages=languages), tmp_path / "model.npz")
        site = judge_page_rows(page, model=load_model(tmp_path / "model.npz"))
        assert (site["site"]["language"], site["privacy"]["verdict"]) == ("nl", verdict)
