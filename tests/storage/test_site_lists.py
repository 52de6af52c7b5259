from pathlib import Path

import pytest

from honspark.errors import UsageError
from honspark.storage.site_lists import collect_seeds, read_sites
from tests.support.workbooks import build_workbook

REGISTRY = Path(__file__).parents[3] / "shared/data/registry/hon-2017.csv"


def parse_sites(tmp_path, content):
    path = tmp_path / "sites.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [seed.site for seed in read_sites(path)]


@pytest.mark.parametrize(
    "content",
    [
        "a.example\nb.example/blog",
        "# ours\r\n\r\n HTTP://WWW.A.example/index.php  # since 2019\r\nhttps://b.example/blog/\r\na.example\r\n#c.example",
        "a.example, b.example/blog",
        "url\nhttp://a.example/?ids=1,2\nb.example/blog",
        "name,url\nOther.com,http://a.example\nThird.org,b.example/blog",
        "Certified sites\n\n#;Site;E-mail;Internet\n1;Clinic;x@c.example;a.example\n2;Blog;y@d.example;b.example/blog",
        "Clinic\t1.5\ta.example\nBlog\t2.5\tb.example/blog",
        "Other.com,http://a.example\nThird.org,http://b.example/blog\nClinic,http://a.example\nA,a.example\nB,a.example",
        build_workbook([["Notes"]], [["Name", "Site web"], ["A", "a.example"]], [["b.example/blog"]]),
    ],
    ids=["plain", "comments", "one line", "comma", "names", "title", "no header", "names, no header", "xlsx"],
)
def test_every_layout_gives_the_same_sites(tmp_path, content):
    assert parse_sites(tmp_path, content) == ["a.example", "b.example/blog"]


def test_skipped_rows_are_reported(tmp_path, caplog):
    assert parse_sites(tmp_path, "clinic example,x\na.example,A\n,B\närzte.example,C") == [
        "a.example",
        "xn--rzte-koa.example",
    ]
    log = caplog.text
    assert "line 1: took 'clinic example x' for a heading" in log
    assert "skipped 1 without an address, on line 3" in log


@pytest.mark.parametrize("bad", ["n/a", "b.example c.example", "b.example/ the blog", "ftp://b.example", "x@b.example"])
def test_a_bad_line_is_refused_by_its_number(tmp_path, bad):
    with pytest.raises(UsageError, match=r"line 3: .* is not a web address"):
        parse_sites(tmp_path, f"a.example\n\n{bad}\n")


@pytest.mark.parametrize("content", ["", "url\n", "# nothing yet"])
def test_an_empty_list_is_refused(tmp_path, content):
    with pytest.raises(UsageError, match="lists no sites"):
        parse_sites(tmp_path, content)


def test_arguments_are_files_or_addresses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("registry").write_text("a.example\nb.example")
    seeds = collect_seeds(["http://b.example/robots.txt", "registry", "localhost:8000"])
    assert [seed.site for seed in seeds] == ["b.example", "a.example", "localhost:8000"]
    with pytest.raises(UsageError, match=r"Cannot read typo\.csv"):
        collect_seeds(["typo.csv"])


@pytest.mark.parametrize(
    "content",
    [
        "a.example, b.example, c.example\nd.example, e.example, f.example",
        "Our sites\na.example;b.example;c.example;d.example\ne.example;f.example",
        "url\na.example,b.example,c.example,\nd.example,e.example,f.example",
        "a.example\nb.example # x, y.example\n# x, y.example\nc.example,d.example\ne.example,f.example",
        "website,url\na.example,\n,b.example\nc.example,https://www.c.example/\n,d.example\n-,e.example\n,f.example",
        build_workbook([["a.example", "b.example", "c.example"], ["d.example", "e.example", "f.example"]]),
    ],
    ids=["grid", "ragged", "header", "comments", "complementary columns", "xlsx"],
)
def test_addresses_in_several_columns_are_all_read(tmp_path, content):
    assert parse_sites(tmp_path, content) == [f"{letter}.example" for letter in "abcdef"]


def test_a_domain_column_does_not_conflict_with_a_url_on_that_domain(tmp_path):
    assert parse_sites(tmp_path, "domain,url\nb.example,https://b.example/blog") == ["b.example/blog"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("website,url\na.example,https://seal.example/1", "line 2: columns 'url' and 'website' name different sites"),
        ("Old,New\na.example,b.example", "columns 'Old' and 'New' name different sites"),
        ("Other.com,http://a.example\nThird.org,http://b.example", "line 1: columns 2 and 1 name different sites"),
        ("url,name\n" + "a.example,A\n" * 300 + "b.example,B,c.example", "line 302: columns 'url' and 3"),
        ("a.example\n" * 9 + "b.example/,c.example/", "line 10: .* holds several addresses"),
        ("a.example, b example, c.example", "line 1: columns 1 and 3"),
        ("a.example\n#N/A", "line 2: '#N/A' is not a web address"),
        (
            build_workbook([["a.example"]], [["b.example"]], sheet_names=["Sheet1", "Revoked"]),
            "sheets 'Sheet1', 'Revoked'.* hide or delete",
        ),
    ],
    ids=["website and url", "unknown header", "no header", "late column", "one cell", "typo", "formula", "sheets"],
)
def test_an_ambiguous_list_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        parse_sites(tmp_path, content)


def test_skipped_sheets_and_revoked_rows_are_reported(tmp_path, caplog):
    sheets = [["Read me"]], [["url", "status"], ["a.example", "Revoked"]], [["b.example"]]
    content = build_workbook(*sheets, sheet_names=["Notes", "Certified", "Revoked"], hidden=["Revoked"])
    assert parse_sites(tmp_path, content) == ["a.example"]
    log = caplog.text
    assert "sheet 'Revoked': skipped, because it is hidden" in log
    assert "sheet 'Notes': skipped, because it has no addresses" in log
    assert "excludes no site. Delete the rows to exclude, on line 2" in log


@pytest.mark.data
@pytest.mark.skipif(not REGISTRY.exists(), reason="needs the data directory")
def test_hons_registry_reads_whole():
    assert len(read_sites(REGISTRY)) == 2043
