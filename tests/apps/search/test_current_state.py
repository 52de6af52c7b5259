"""Hits follow the warehouse between two builds of the index."""

from datetime import UTC, datetime

import honspark
from honspark.warehouse import Warehouse
from tests.support.searching import DISCLOSURES, FILLER, GOUT, build_page, build_test_index, get_hit_names, score_pages

PAGES = {
    "https://a.example/gout": build_page("Gout", GOUT),
    "https://a.example/asthma": build_page("Asthma", f"Asthma narrows the airways. {FILLER}", DISCLOSURES),
    "https://b.example/copy": build_page("Gout", GOUT, DISCLOSURES),
}


def get_current_trust(warehouse, site):
    return Warehouse(warehouse).rows("SELECT trust FROM current_sites WHERE site = ?", [site])[0]["trust"]


def test_a_deleted_page_and_a_lost_criterion_show_before_the_next_build(tmp_path):
    index, warehouse = build_test_index(tmp_path, PAGES), tmp_path / "warehouse"
    assert set(get_hit_names(index.search("gout", meets="contact"))) == {"gout", "copy"}
    score_pages(warehouse, {"https://a.example/gout": PAGES["https://a.example/gout"]}, "2027-01-01T00:00:00Z")
    for reader in (index, honspark.open_index(warehouse)):
        hit = reader.search("gout")[1]
        assert (hit.site, hit.trust) == ("a.example", get_current_trust(warehouse, "a.example"))
        assert "contact" in hit.missing
        assert get_hit_names(reader.search("gout", meets="contact")) == ["copy"]
        assert get_hit_names(reader.search("gout", min_trust=hit.trust + 1)) == ["copy"]
        assert get_hit_names(reader.search("gout", lacks="contact")) == ["gout"]
        assert (reader.search("asthma").total, reader.suggest("asth"), reader.count_unindexed_pages()) == (0, [], 0)


def test_a_review_shows_before_the_next_build(tmp_path):
    index, warehouse = build_test_index(tmp_path, PAGES), tmp_path / "warehouse"
    before = index.search("gout", site="b.example")[0]
    review = {"site": "b.example", "criterion": "contact", "verdict": "not_met", "reviewer": "Ada"}
    review |= {"review_id": "1", "reviewed_at": datetime.now(UTC), "model_verdict": "met"}
    Warehouse(warehouse).append_rows("reviews", [review])
    after = index.search("gout", site="b.example")[0]
    assert before.trust > after.trust == get_current_trust(warehouse, "b.example")
    assert "contact" in after.missing


def test_paging_reaches_every_hit_once(tmp_path):
    pages = {f"https://a.example/{number}": build_page("Gout", GOUT + " Rest." * number) for number in range(230)}
    index = build_test_index(tmp_path, pages)
    for search, total in (
        (lambda **paging: index.search("gout", **paging), 230),
        (lambda **paging: index.search("", site="a.example", **paging), 230),
        (lambda **paging: index.similar("https://a.example/0", **paging), 229),
    ):
        parts = [search(limit=70, offset=offset) for offset in range(0, 280, 70)]
        hits = [hit for part in parts for hit in part]
        assert [(part.total, part.more) for part in parts] == [(total, True)] * 3 + [(total, False)]
        assert [hit.url for hit in hits] == [hit.url for hit in search(limit=1000)]
        assert len({hit.url for hit in hits}) == total
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert not search(offset=10**12)
