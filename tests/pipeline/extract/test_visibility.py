"""The text that a visitor can read, now or after a click, is extracted, and no other."""

import pytest

from honspark.pipeline.extract import read_passages
from honspark.pipeline.extract.markup import ADDRESS
from honspark.pipeline.extract.passages import Passages, extract_page_text

SCRIPT = "<script src=/site.js></script>"
SHEET = "<link rel=stylesheet href=/site.css>"

VISIBLE = [
    # Inline styles
    '<table><tr><td style="font-size:0px"><div style="font-size:13px">Text</div></table>',
    '<div style="visibility:hidden"><p style="visibility:visible">Text',
    '<div style="background:url(/up/a-999x400.jpg)">Text',
    '<div style="padding-bottom:9999px;margin-bottom:-9999px">Text',
    '<div style="z-index:-9999;position:relative">Text',
    '<div style="left:-9999px">Text',
    '<div style="margin-left:-9999px;padding-left:9999px">Text',
    '<div style="display:none;display:block">Text',
    '<div style="font-size:0.8em">Text',
    '<div style="height:0;overflow:hidden;padding-bottom:56%">Text',
    '<div style="height:0">Text',
    f'{SCRIPT}<div style="opacity:0">Text',
    f'{SHEET}<div style="font-size:0"><span class=item>Text',
    # Style sheets
    "<style media=print>.a{display:none}</style><p class=a>Text",
    "<style>@media print{.a{display:none}}</style><p class=a>Text",
    "<style>@media (max-width:600px){.a{display:none}}</style><p class=a>Text",
    "<style>.a{display:none}@media (min-width:600px){.a{display:block}}</style><p class=a>Text",
    "<style>/* .a{display:none} */</style><p class=a>Text",
    "<style>.a::before,.a:after,.b .a,div.a,.a.c{display:none}</style><p class=a>Text",
    "<style>.b>.a{display:none}</style><div class=b><div><p class=a>Text",
    "<style>.a{display:none}#b{display:block}</style><p class=a id=b>Text",
    "<style>.a{display:none}</style><p class=a style=display:block>Text",
    "<style>.a{opacity:0;animation:fade 1s forwards}@keyframes fade{to{opacity:1}}</style><p class=a>Text",
    "<style>body{display:none}</style><p>Text",
    "<!--[if IE]><style>.a{display:none}</style><![endif]--><p class=a>Text",
    "<template><style>.a{display:none}</style></template><p class=a>Text",
    '<p class="d-none d-xl-block">Text',
    '<p class="hidden md:block">Text',
    # Colours
    '<div style="background:#123"><p style="color:#fff">Text',
    '<div style="background:url(a.jpg)"><p style="color:white">Text',
    '<div style="position:relative"><img src=a.jpg><p style="color:white">Text',
    "<style>body{background:#000}p{color:#fff}</style><p>Text",
    "<table bgcolor=navy><tr><td><font color=white>Text",
    f'{SHEET}<p style="color:#fff">Text',
    '<p style="color:#fff"><a href=/a>Text',
    '<p style="color:transparent;background-clip:text">Text',
    "<style>:root{--a:#fff;--b:#123}p{color:var(--a);background:var(--b)}</style><p>Text",
    "<style>:root{--a:#fff}.b{--a:#000}p{color:var(--a)}</style><p class=b>Text",
    "<style>:root{--a:#fff}p{color:var(--a)}</style><div style='--a:red'><p>Text",
    "<style>:root{--a:#fff}@media (min-width:9em){:root{--a:#000}}p{color:var(--a)}</style><p>Text",
    "<style>html .b{--a:#fff}p{color:var(--a)}</style><p>Text",
    "<style>:root{--a:var(--b);--b:var(--a)}p{color:var(--a);background:var(--a)}</style><p>Text",
    "<style>:root{--a:#fff}p{color:#fff;background:var(--a) url(a.jpg)}</style><p>Text",
    f"{SHEET}<style>:root{{--a:#fff}}p{{color:var(--a);background:#fff}}</style><p>Text",
    # Collapsed content
    "<details><summary></summary><p>Text",
    "<div role=tabpanel hidden>Text",
    "<div hidden=until-found>Text",
    "<button aria-controls=d1></button><p id=d1 style=display:none>Text",
    "<div id=t2 style=display:none>Text</div><button onclick=\"openTab(event,'t2')\"></button>",
    "<h3 aria-expanded=false></h3><div hidden>Text",
    "<style>.a{display:none}.a.active{display:block}</style><p class=a>Text",
    "<style>.a{max-height:0;overflow:hidden}input:checked~.a{max-height:99em}</style><input><p class=a>Text",
    "<style>ul ul{display:none}li:hover>ul{display:block}</style><ul><li><ul><li>Text",
    "<style>.a{display:none}</style><p class=a>Text</p><script>$('.a').show()</script>",
    f"{SCRIPT}<dialog>Text</dialog>",
    # Tree construction
    "<div><svg><path/></div><p>Text",
    "<svg><svg></svg><title>Icon</title></svg><p>Text",
    "<svg><text>Text</text></svg>",
    "<svg><foreignObject><p>Text",
    "<form><select><option>1<option>2<input></form><p>Text",
    "<template><div><p>x</template><p>Text",
    "<!-- a --!><p>Text",
    "<!--><p>Text",
    "<![if !IE]><p>Text<![endif]>",
    "<ul><li hidden><b>x<li>Text",
    "<dl><dt class=sr-only>x<dd>Text",
    "<table><thead hidden><tr><th>x<tbody><tr><th hidden>x<td>Text",
    "<table hidden>Text<tr><td>x",
    "<p hidden><span>x<p>Text",
    "<h2 hidden>x<h3>Text",
    "<b hidden><p>x</b>Text",
    "<td hidden>Text",
    "<xmp>Text</xmp>",
    "<x-a><template shadowrootmode=open><p>Text</template></x-a>",
    "<x-a><template shadowrootmode=open><slot></slot></template>Text</x-a>",
    "<style>p{display:none}</style><x-a><template shadowrootmode=open><p>Text</template></x-a>",
]
HIDDEN = [
    '<div class=section style="display:none">Text',
    "<div class=page-footer hidden>Text",
    '<p style="DISPLAY : None !important; display:block">Text',
    '<p style="visibility:collapse">Text',
    '<p style="opacity:0">Text',
    '<div style="font-size:0"><p style="font-size:2em">Text',
    '<p style="position:absolute;left:-5000px">Text',
    '<p style="text-indent:-999em">Text',
    '<p style="height:0;overflow:hidden">Text',
    '<p style="position:absolute;clip:rect(1px, 1px, 1px, 1px)">Text',
    '<p style="transform:scale(0)">Text',
    '<p class="d-none d-print-block">Text',
    "<style>.a{display:none}</style><p class=a>Text",
    f"{SCRIPT}{SHEET}<style>.a{{display:none}}</style><p class=a>Text",
    "<p id=b>Text</p><style>@import url(a;b);/* } */ h1, #b { color: red; display: none }</style>",
    "<style>@media screen{main>div p.a{visibility:hidden}}</style><main><div><section><p class='b a'>Text",
    "<style>.a{display:none}p{display:block}</style><p class=a>Text",
    "<style>.a{display:none!important}</style><p class=a style=display:block>Text",
    "<style>.a{display:none}@media print{.a{display:block}}</style><p class=a>Text",
    '<p style="color:#fff">Text',
    '<div style="background:#fefefe"><p style="color:rgb(255 255 255)"><b>Text',
    f'{SHEET}<p class=a style="color:navy;background-color:navy">Text',
    "<style>.a{color:white}</style><p class=a>Text",
    '<body bgcolor="#000000"><font color=black>Text',
    '<p style="color:rgba(0,0,0,0)">Text',
    "<style>:root{--a:#fff}</style><p style='color:var(--a)'>Text",
    "<style>p{color:var( --a, rgb(0,0,0) ) !important}:root , :host { --a : var(--b); --b: white }</style><p>Text",
    "<style>body{--a:#123;background:var(--a)}.a{--b:none;color:#123}</style><p class=a>Text",
    "<style>html{--a:transparent}p{color:#fff;background:var(--a)}</style><p>Text",
    "<dialog>Text</dialog>",
    "<svg><svg></svg><desc>Text</desc></svg>",
    "<noscript><p>Text</noscript>",
    "<div><template></div><p>Text</template></div>",
    "<video><p>Text</video>",
    "<canvas>Text</canvas>",
    "<script><!--<script></script>Text--></script>",
    "<span><div hidden></span>Text",
    "<div><table><tr><td hidden></div>Text",
    "<p><b hidden>x<p>Text",
    "<div hidden></body>Text",
    '</p title=">Text">',
    "<x-a><template shadowrootmode=open></template>Text</x-a>",
    "<x-a><template shadowrootmode=open><style>p{display:none}</style><p>Text</template></x-a>",
]


@pytest.mark.parametrize("markup", VISIBLE)
def test_visible_text_is_extracted(markup):
    assert read_passages(markup.encode()) == ["Text"]


@pytest.mark.parametrize("markup", HIDDEN)
def test_hidden_text_is_not_extracted(markup):
    assert read_passages(markup.encode()) == []


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<span>spon</span><span>sors</span>", "sponsors"),
        (f"{SHEET}<span class=a>T</span><span class=b>he sant</span><span class=a>&eacute;</span>", "The santé"),
        ("<span>20</span><span>24-</span><span>03</span><span>.</span>", "2024-03."),
        ("info<span>@</span>clinic<span>.</span><span>org</span>", "info@clinic.org"),
        ("info@<span hidden>null</span>clinic.org", "info@clinic.org"),
        ("doc&shy;tor", "doctor"),
        ("p<0.05", "p<0.05"),
        ("<span>Updated</span><span>2024-03-05</span>", "Updated 2024-03-05"),
        (f"{SHEET}<a href=/a>diet</a><a href=/b>sleep</a>", "diet sleep"),
        ("<div style=display:flex><b>diet</b><b>sleep</b></div>", "diet sleep"),
        ("<style>i{display:block}</style>diet<i>sleep</i>sport", "diet sleep sport"),
    ],
)
def test_inline_elements_split_words_only_where_a_space_is_displayed(markup, expected):
    assert read_passages(markup.encode()) == [expected]


def extract_addresses(markup):
    passages = Passages.from_texts([extract_page_text(markup.encode(), "utf-8", "clinic.example")])
    return [passages.get_text(index) for index in range(len(passages)) if passages.flags[index] & ADDRESS]


@pytest.mark.parametrize(
    "markup",
    [
        '<span class="__cf_email__" data-cfemail="6b02050d04">[email&#160;protected]</span>',
        '<span id="cloak4f2a">This email address is being protected from spambots.</span>',
        '<joomla-hidden-mail first="aW5mbw==" last="Y2xpbmljLm9yZw==">Protected</joomla-hidden-mail>',
        "<a href=\"javascript:linkTo_UnCryptMailto('nbjmup+jogp');\">Write</a>",
        '<a href="#" data-mailto-token="nbjmup+jogp" data-mailto-vector="1">Write</a>',
        '<a href="javascript:;" data-enc-email="vasb[at]pyvavp.bet">Write</a>',
        "<span class=spamspan><span class=u>info</span> [at] <span class=d>clinic.org</span></span>",
        "<p><script>document.write('<a href=\"mailto:' + user + '@' + host + '\">Write</a>')</script>",
    ],
)
def test_an_address_that_a_script_decodes_is_a_contact_address(markup):
    assert extract_addresses(markup) == ["/email-protection"]
    assert extract_addresses(f"<div hidden>{markup}</div>") == []


def test_an_address_in_character_references_is_decoded():
    address = "mailto:appointments.and.questions@the-long-named-clinic.example"
    encoded = "".join(
        f"&#{ord(letter)};" if index % 3 else f"&#x{ord(letter):x};" for index, letter in enumerate(address)
    )
    assert extract_addresses(f'<a href="{encoded}">Write</a>') == [address]
