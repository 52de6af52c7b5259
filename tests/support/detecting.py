"""Runs the two core functions on pages that a test writes. The pages are fictional."""

from datetime import UTC, datetime

import pyarrow as pa

from honspark.core.schemas import PAGE_SCHEMA
from honspark.pipeline.judge.verdicts import judge_sites
from honspark.pipeline.score.model import load_model
from honspark.pipeline.score.pages import score_pages
from honspark.pipeline.verify.sites import verify_sites

FETCHED_AT = datetime(2026, 6, 15, tzinfo=UTC)
ARTICLE = {
    "en": "<h1>Hay fever</h1><p>Hay fever is an allergy to pollen. Its symptoms are sneezing, a blocked nose and itchy "
    "eyes, and in patients with asthma it can also bring a cough that lasts for the whole of the season.</p>",
    "fr": "<h1>Le rhume des foins</h1><p>Le rhume des foins est une allergie aux pollens. Les symptômes sont des "
    "éternuements et le nez bouché, et chez les patients asthmatiques une toux qui dure toute la saison.</p>",
    "de": "<h1>Heuschnupfen</h1><p>Heuschnupfen ist eine Allergie gegen Pollen. Die Symptome sind Niesen und eine "
    "verstopfte Nase, und bei Patienten mit Asthma kommt oft ein Husten dazu, der die ganze Saison anhält.</p>",
    "es": "<h1>La fiebre del heno</h1><p>La fiebre del heno es una alergia al polen. Los síntomas son estornudos y la "
    "nariz tapada, y en los pacientes con asma también una tos que dura toda la temporada.</p>",
}


def build_page_row(markup, path="/", site="clinic.example", title="Clinic", **columns):
    body = f"<!doctype html><meta charset=utf-8><title>{title}</title>{markup}".encode()
    row = {"site": site, "url": f"https://{site}{path}", "fetched_at": FETCHED_AT, "truncated": False, "body": body}
    return row | {"coverage": "complete"} | columns


def score_page_rows(*pages, model=None):
    return score_pages(model or load_model(), pa.RecordBatch.from_pylist(list(pages), schema=PAGE_SCHEMA))


def judge_page_rows(*pages, model=None):
    """The verdict rows of one site by criterion, and its summary under "site"."""
    model = model or load_model()
    ((verdicts, sites),) = judge_sites(
        model, [pa.concat_batches(list(verify_sites(model, [score_page_rows(*pages, model=model)])))]
    )
    return {row["criterion"]: row for row in verdicts.to_pylist()} | {"site": sites.to_pylist()[0]}
