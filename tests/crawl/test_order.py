import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.crawl.sitemaps import parse_sitemap
from tests.support.crawls import (
    build_page,
    crawl_site,
    generate_prose,
    read_page_paths,
    read_page_records,
    read_page_urls,
)
from tests.support.servers import Reply, build_redirect, serve_routes

ARTICLES = [f"/articles/{name}" for name in generate_prose(1, 30).split()]
PDF = Reply(b"%PDF-1.4\n%%EOF", content_type="application/octet-stream")


@pytest.mark.parametrize(
    "labels",
    [
        ["Privacy policy", "About us", "Terms of use", "Contact", "Advertising policy"],
        ["Politique de confidentialité", "Qui sommes-nous ?", "Mentions légales", "Nous écrire", "Charte éditoriale"],
        ["Datenschutzerklärung", "Über uns", "Impressum", "Kontakt", "Finanzierung"],
        ["Política de privacidad", "¿Quiénes somos?", "Aviso legal", "Contáctanos", "Política editorial"],
    ],
)
def test_policy_links_come_before_the_rest(tmp_path, labels):
    policies = [(f"/?p={n}", label) for n, label in enumerate(labels)]
    with serve_routes({"*": build_page(*ARTICLES, *policies)}) as server:
        result = crawl_site(server.url, tmp_path, max_pages=7)
    assert read_page_paths(result)[1:6] == [path for path, _ in policies]
    assert (result.pages, result.coverage) == (7, "capped")


def test_a_budget_that_leaves_out_a_policy_page_is_partial(tmp_path):
    with serve_routes({"*": build_page("/privacy", "/contact")}) as server:
        result = crawl_site(server.url, tmp_path, max_pages=2)
    assert (result.coverage, result.errors) == ("partial", ())
    assert result.reason == f"stopped at the budget of 2 pages, before the likely policy page {server.url}/contact"


def test_a_link_is_promoted_when_a_later_label_names_a_policy(tmp_path):
    with serve_routes(
        {"/": build_page(*ARTICLES, "/node/9", "/about"), "*": build_page(("/node/9", "Privacy"))}
    ) as server:
        assert read_page_paths(crawl_site(server.url, tmp_path, max_pages=3)) == ["/", "/about", "/node/9"]


@pytest.mark.parametrize("label", ["Site map", "Plan du site", "Seitenübersicht", "Mapa del sitio"])
def test_the_site_map_is_read_early_only_if_no_link_names_the_privacy_policy(tmp_path, label):
    links = [*(f"/blog/what-we-know-of-{word}" for word in ("zinc", "iron", "salt")), ("/7", label)]
    with serve_routes({"/": build_page(*links), "/7": build_page("/privacy"), "*": build_page()}) as server:
        assert read_page_paths(crawl_site(server.url, tmp_path / "1", max_pages=3)) == ["/", "/7", "/privacy"]
        server.routes["/"] = build_page(*links, "/privacy")
        assert "/7" not in read_page_paths(crawl_site(server.url, tmp_path / "2", max_pages=3))


def test_an_image_can_label_a_link(tmp_path):
    with serve_routes({"*": build_page(*ARTICLES, ("/node/9", '<img src="k.gif" alt="Kontakt">'))}) as server:
        assert read_page_paths(crawl_site(server.url, tmp_path, max_pages=2)) == ["/", "/node/9"]


def test_translations_of_one_policy_do_not_exhaust_the_budget(tmp_path):
    translations = [f"/{language}/privacy" for language in generate_prose(2, 20).split()]
    with serve_routes({"*": build_page(*translations, "/contact", "/blog/what-the-trials-say-of-zinc")}) as server:
        paths = read_page_paths(crawl_site(server.url, tmp_path, max_pages=8))
    assert {"/contact", "/blog/what-the-trials-say-of-zinc"} <= set(paths)


def test_finds_unlinked_policies_through_an_index_of_gzipped_sitemaps(tmp_path):
    with serve_routes({"/": build_page(*ARTICLES), "/robots.txt": "Sitemap: /maps.xml", "*": build_page()}) as server:
        listing = f"<urlset><url><loc> {server.url}/datenschutz?a=1&amp;b=2&copy=3 </loc><url><LOC>/x".encode()
        server.routes["/maps.xml"] = f"<sitemapindex><sitemap><loc>{server.url}/pages.xml.gz</loc><loc>/maps.xml</loc>"
        server.routes["/pages.xml.gz"] = Reply(gzip.compress(listing), content_type="application/gzip")
        result = crawl_site(server.url, tmp_path, max_pages=2)
    assert read_page_paths(result) == ["/", "/datenschutz?a=1&b=2&copy=3"]
    assert server.paths.count("/maps.xml") == 1


def test_endless_sitemap_indexes_end(tmp_path):
    def serve_index(request):
        return f"<sitemapindex><sitemap><loc>{request.path}x</loc></sitemap></sitemapindex>"

    with serve_routes({"/": build_page(), "*": serve_index}) as server:
        assert crawl_site(server.url, tmp_path).coverage == "complete"
    assert len(server.requests) == 2 + 5


@pytest.mark.parametrize(
    "sitemap",
    [
        b"\xef\xbb\xbfhttps://a.example/x\r\n",
        b"Warning: PHP<br><?xml?><s:urlset><s:url><s:loc><![CDATA[https://a.example/x]]></s:loc>",
        b"<url><loc>\nhttps://a.example/x\n</loc><image:loc>https://a.example/y</image:loc>",
        gzip.compress(b"<loc>https://a.example/x</loc>" + b" " * 30_000_000 + b"<loc>y</loc>", 1),
    ],
    ids=["text", "cdata", "image", "bomb"],
)
def test_malformed_sitemaps(sitemap):
    assert parse_sitemap(sitemap) == (["https://a.example/x"], False)


def test_unclosed_elements_lose_no_sitemap_url():
    assert parse_sitemap(b"<urlset>" + b"<url><loc>/a</loc>" * 5000) == (["/a"] * 5000, False)


def test_a_sitemap_keeps_bare_ampersands_and_urls_after_stray_end_tags():
    sitemap = b"</div></body></html><sitemap><LOC>/?a=1&amp;b=2&copy=3</LOC></sitemap></p><sitemap><loc>/b</loc>"
    assert parse_sitemap(sitemap) == (["/?a=1&b=2&copy=3", "/b"], True)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\x1f\x8b", b"<loc>", b"&#x110000;", b"<![CDATA["]) | st.binary(max_size=5)))
def test_any_bytes_are_a_sitemap(pieces):
    assert all("<loc>" not in address for address in parse_sitemap(b"".join(pieces))[0])


def test_fetches_a_pdf_only_if_it_is_a_policy(tmp_path):
    home = build_page("/leaflet.pdf", ("/f/17.pdf", "Privacy notice"), "/f/TermsOfUse.pdf")
    with serve_routes({"/": home, "/leaflet.pdf": PDF, "/f/17.pdf": PDF, "/f/TermsOfUse.pdf": PDF}) as server:
        result = crawl_site(server.url, tmp_path)
    assert read_page_paths(result) == ["/", "/f/17.pdf", "/f/TermsOfUse.pdf"]
    assert read_page_records(result)[1].body == PDF.body


def test_a_policy_in_another_format_is_named(tmp_path):
    with serve_routes(
        {"/": build_page("/privacy.doc"), "/privacy.doc": Reply("x", content_type="application/msword")}
    ) as server:
        result = crawl_site(server.url, tmp_path)
    assert result.coverage == "partial"
    assert "application/msword" in result.reason


def test_takes_its_own_policy_from_another_host_and_nobody_elses(web):
    web.pages["clinic.example/"] = build_page(
        ("https://group.example/p/1", "Privacy policy"),
        ("https://policies.google.com/terms", "Terms of Service"),
        ("https://payfast.example/t", "PayFast terms of use"),
        ("https://friend.example/privacy", "A friend"),
        ("https://agency.example/imprint", "Impressum"),
        ("/imprint", "Impressum"),
    )
    web.pages["clinic.example/imprint"] = build_page()
    web.pages["group.example/p/1"] = build_page(("/about", "About us"))
    result = web.crawl("clinic.example")
    assert read_page_urls(result)[1:] == ["https://clinic.example/imprint", "https://group.example/p/1"]
    assert {record.fields["Honspark-Site"] for record in read_page_records(result)} == {"clinic.example"}
    assert {request.host for request in web.requests} == {"clinic.example", "group.example"}
    assert result.coverage == "complete"


def test_follows_a_policy_to_the_service_that_hosts_it(web):
    web.pages["clinic.example/"] = build_page("/privacy", "/terms", "/shop")
    web.pages["clinic.example/privacy"] = build_redirect("https://policies.example/17")
    web.pages["clinic.example/terms"] = build_page(text='<iframe src="https://policies.example/18/terms"></iframe>')
    web.pages["clinic.example/shop"] = build_redirect("https://shop.example/clinic")
    web.pages["policies.example/17"] = web.pages["policies.example/18/terms"] = build_page()
    assert {"https://policies.example/17", "https://policies.example/18/terms"} < set(
        read_page_urls(web.crawl("clinic.example"))
    )
    assert "shop.example/clinic" not in web.list_requested_urls()


def test_priority_pages_come_first_regardless_of_the_budget(tmp_path):
    routes = {
        "/": build_page("/privacy"),
        "/old": build_page(),
        "/moved": build_redirect("/old"),
        "/busy": Reply(status=503),
    }
    expected = {"/gone": "gone", "/old": "fetched", "/moved": "fetched", "/": "fetched", "/busy": "failed"}
    with serve_routes(routes) as server:
        result = crawl_site(server.url, tmp_path, max_pages=1, first=[server.url + path for path in expected])
    assert result.first == {server.url + path: outcome for path, outcome in expected.items()}
    assert read_page_paths(result) == ["/", "/old"]
