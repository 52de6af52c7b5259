import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import honspark
from honspark.apps.search.pagerank import DAMPING, OWN_SITE_WEIGHT, compute_pagerank
from honspark.apps.search.vector_space import find_nearest, normalize_vectors, pack_sign_bits
from honspark.executors import InlineEngine
from tests.support import beir
from tests.support.commands import run_honspark as command
from tests.support.searching import FILLER, GOUT, build_page, build_test_index, get_hit_names

COLLECTIONS = Path(__file__).parents[4] / "shared/data/search"
STUFFED = {
    "run": "gout " * 100,
    "slogan": "Buy the best cure for gout from us today. " * 100,
    "list": " ".join(f"gout remedy{number}," for number in range(100)),
    "lines": "".join(f"</p><p>Number {number} for gout is sold here" for number in range(100)),
    "buried": f"{FILLER} " * 3 + "gout " * 100,
}
HIDDEN = {
    "none": "<div style='display: none'>{}</div>",
    "attribute": "<div hidden>{}</div>",
    "class": "<style>.k {{display: none}}</style><div class=k>{}</div>",
    "off-screen": "<div style='position:absolute; left:-9999px'>{}</div>",
    "tiny": "<span style='font-size:0'>{}</span>",
    "white": '<p style="color: #FFF">{}</p>',
    "same-colour": '<p style="color:#123456; background-color: #123456">{}</p>',
    "faded": '<p style="opacity: 0">{}</p>',
    "comment": "<!-- {} -->",
    "keywords": "<meta name=keywords content='{}'><img alt='{}'>",
}


def test_trust_decides_between_equal_pages_by_the_documented_weight(warehouse, index):
    good, poor = index.search("gout")
    assert get_hit_names([good, poor]) == ["gout", "gout-copy"]
    for hit in (good, poor):
        boost = (1 + 0.35 * (hit.trust / 100) ** 2) * (1 + 0.15 * hit.pagerank)
        assert hit.score == pytest.approx(hit.relevance * boost, abs=1e-5)
    level = honspark.open_index(warehouse, trust_weight=0, pagerank_weight=0).search("gout")
    assert level[0].score == level[1].score


def test_a_repeated_query_word_weighs_the_square_root_of_its_count(tmp_path):
    pages = {
        f"https://{word}.example/{word}": build_page("Notes", f"{FILLER} {word}") for word in ("lantern", "violin")
    }
    first, second = build_test_index(tmp_path, pages).search("violin " * 4 + "lantern", exact=True)
    assert (get_hit_names([first]), second.relevance) == (["violin"], pytest.approx(0.5))


def test_keyword_stuffing_and_hidden_keywords_do_not_rank_first(tmp_path):
    pages = {f"https://{name}.example/{name}": build_page("Gout", f"{FILLER} {text}") for name, text in STUFFED.items()}
    for name, markup in HIDDEN.items():
        pages[f"https://{name}.example/{name}"] = build_page("Shop", FILLER, markup.format("gout toe", "gout"))
    pages["https://title.example/title"] = build_page("gout " * 100, FILLER)
    pages["https://honest.example/honest"] = build_page("A sore toe", GOUT)
    pages["https://dark.example/dark"] = build_page(
        "Shop", f'<b style="color:white;background:navy">Wombat</b> {FILLER}'
    )
    index = build_test_index(tmp_path, pages)
    actual = get_hit_names(index.search("gout", limit=50))
    assert actual[0] == "honest"
    assert set(actual) == {"honest", "title", *STUFFED}
    assert get_hit_names(index.search("wombat")) == ["dark"]


def test_an_article_inside_a_wrapper_named_like_a_sidebar_is_still_indexed(tmp_path):
    text = "".join(f"<p>{GOUT} Part {number}.</p>" for number in range(8))
    index = build_test_index(tmp_path, {"https://a.example/a": f"<div class='content-sidebar-wrap'>{text}</div>"})
    assert get_hit_names(index.search("crystals")) == ["a"]


def test_english_that_is_full_of_latin_is_stemmed_as_english(tmp_path):
    text = "Microfilariae sanguicolous in situs inversus, livedo reticularis and the nuclei of the medulla oblongata"
    (hit,) = build_test_index(tmp_path, {"https://a.example/a": build_page("Notes", text)}).search(
        "nuclei", language="en"
    )
    assert hit.language == "en"


def test_links_from_other_sites_boost_a_page_and_nofollow_does_not(tmp_path):
    pages = {f"https://{name}.example/{name}": build_page("Gout", GOUT) for name in ("alone", "bought", "cited")}
    links = "<a href='http://www.cited.example/cited/#top'>1</a><a rel='nofollow' href='//bought.example/bought'>2</a>"
    pages |= {f"https://fan{number}.example/": build_page("Links", FILLER, links) for number in range(3)}
    hits = build_test_index(tmp_path, pages).search("gout")
    assert [(name, hit.pagerank) for name, hit in zip(get_hit_names(hits), hits, strict=True)] == [
        ("cited", 1),
        ("alone", 0),
        ("bought", 0),
    ]


def test_pagerank_discounts_links_within_a_registrable_domain(tmp_path):
    sites = ["blog.clinic.co.uk", "clinic.co.uk", "vendor.co.uk"]
    links = pa.array([[1, 2], [], []], pa.list_(pa.uint64()))
    pq.write_table(
        pa.table({"address": pa.array(range(3), pa.uint64()), "site": sites, "links": links}), tmp_path / "p"
    )
    (source, same_domain, other_domain), _ = compute_pagerank(InlineEngine(), tmp_path / "p", tmp_path)
    assert same_domain - source == pytest.approx(OWN_SITE_WEIGHT * (other_domain - source))


def test_pagerank_solves_its_equation(tmp_path):
    draw, count = random.Random(1), 60
    links = [draw.sample(range(count + 10), draw.randrange(6)) for _ in range(count)]  # some lead out of the crawl
    columns = {"address": pa.array(range(count), pa.uint64()), "site": [str(row // 10) for row in range(count)]}
    table = pa.table(columns | {"links": pa.array(links, pa.list_(pa.uint64()))})
    pq.write_table(table, tmp_path / "pages", row_group_size=7)
    engine = InlineEngine()
    engine.cores = 3
    ranks, _ = compute_pagerank(engine, tmp_path / "pages", tmp_path)

    passing = np.zeros((count, count))
    for source, targets in enumerate(links):
        inside = [target for target in targets if target < count and target != source]
        for target in inside:
            passing[target, source] = (OWN_SITE_WEIGHT if source // 10 == target // 10 else 1) / len(inside)
    expected = np.linalg.solve(np.eye(count) - DAMPING * passing, np.ones(count))
    assert ranks == pytest.approx(expected / expected.sum(), rel=1e-2)


def test_the_hamming_shortlist_contains_the_nearest_vectors():
    draw = np.random.default_rng(0)
    vectors = normalize_vectors(draw.standard_normal((50, 100)).repeat(40, axis=0) + draw.standard_normal((2000, 100)))
    actual = find_nearest(vectors, pack_sign_bits(vectors), vectors[7], 20)
    assert actual.tolist() == np.argsort(-vectors @ vectors[7])[:20].tolist()


def test_a_larger_index_adds_related_pages_after_the_matches(tmp_path):
    draw = random.Random(2)
    pages = {}
    for number in range(240):
        words = draw.sample([f"topic{number % 12}word{word}" for word in range(30)], 15) + ["quokka"] * (number == 0)
        pages[f"https://one.example/{number}"] = build_page(
            "Notes", f"{FILLER}</p><p>{FILLER} Now. </p><p>{' '.join(words)}"
        )
    index = build_test_index(tmp_path, pages)
    hits = index.search("quokka")
    assert [hit.related for hit in hits] == [False] + [True] * 9
    assert {int(name) % 12 for name in get_hit_names(hits)} == {0}
    assert get_hit_names(index.search("quokka", exact=True)) == get_hit_names(index.search("+quokka")) == ["0"]
    assert not index.search("quokka", site="other.example")
    assert not index.search("wombat")


def test_an_embedder_finds_pages_that_share_no_word_with_the_query(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("tokenizers")
    model = hub.try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    if not isinstance(model, str):
        pytest.skip("Xenova/all-MiniLM-L6-v2 has not been downloaded")
    pages = {"https://a.example/gout": build_page("Gout", GOUT), "https://a.example/shop": build_page("Shop", FILLER)}
    index = build_test_index(tmp_path, pages, embedder=Path(model).parents[1])
    assert get_hit_names(index.search("arthritic feet"))[0] == "gout"
    assert not index.search("arthritic feet", exact=True)
    with pytest.raises(honspark.UsageError, match="not an embedding model"):
        honspark.build_index(tmp_path / "warehouse", embedder=tmp_path)


@pytest.mark.data
@pytest.mark.skipif(not COLLECTIONS.exists(), reason="needs the data directory")
@pytest.mark.slow
def test_quality_on_med_stays_well_above_plain_bm25(tmp_path):
    archive = beir.write_collection(COLLECTIONS / "med", tmp_path / "med.warc.gz")
    for step in (("score", archive), ("index",), ("search", "--queries", COLLECTIONS / "med/queries.jsonl")):
        result = command(*step, "--warehouse", tmp_path / "warehouse", "--format", "json")
    assert len(result.json()) == 30 * 10
    assert beir.compute_ndcg(result.json(), beir.read_judgements(COLLECTIONS / "med/qrels.tsv")) > 0.75


def test_copies_of_a_page_on_one_site_are_one_hit(tmp_path):
    page = build_page("Gout", GOUT)
    pages = dict.fromkeys(["https://a.example/gout", "https://a.example/gout?print=1", "https://b.example/gout"], page)
    pages["http://www.a.example/gout/"] = f"{page}<!-- served at noon -->"
    hits = build_test_index(tmp_path, pages).search("gout")
    assert sorted(hit.url for hit in hits) == ["https://a.example/gout", "https://b.example/gout"]
