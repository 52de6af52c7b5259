"""The flags that tags, attributes and class names give to the text inside them."""

from honspark.languages import merge_word_lists
from honspark.pipeline.extract.kernels import Ints, build_hash_table, hash_text

# A passage's flags. First the zones, which an element passes on to its descendants...
NAV, FOOTER, ASIDE, COMMENTS, BANNER, BYLINE, SOURCES, EVENT, TESTIMONIAL, FORM, HEADING, TIME, ITEM = (
    1 << bit for bit in range(13)
)
ZONES = (1 << 13) - 1
# ...then how much of it is a link...
HAS_LINK, ALL_LINK = 1 << 13, 1 << 14
# ...and the kinds of passage that stand for markup rather than for visible text.
ADDRESS, TITLE, TARGET, FIELDS, META_DATE = (1 << bit for bit in range(16, 21))
MARKUP = ADDRESS | TITLE | TARGET | FIELDS | META_DATE
_ZONE_NAMES = "nav footer aside comments banner byline sources event testimonial form heading time item"
ZONE_BY_NAME = {name: 1 << bit for bit, name in enumerate(_ZONE_NAMES.split())}
FLAG_LETTERS = 6  # flags travel in the text, as letters from A to P after the separator
SEPARATOR = 0x1E

# What only the flattener needs to know of an element. These are inherited, like zones. Unlike HIDDEN, a descendant can
# clear INVISIBLE (`visibility`), TINY (`font-size`), INDENTED (`text-indent`) and UNPAINTED (SVG outside <text>).
HIDDEN, INVISIBLE, TINY, INDENTED, UNPAINTED, IN_LINK, IN_PARAGRAPH, FOREIGN = (1 << bit for bit in range(24, 32))
UNREADABLE = HIDDEN | INVISIBLE | TINY | INDENTED | UNPAINTED
INHERITED = ZONES | UNREADABLE | IN_LINK | IN_PARAGRAPH | FOREIGN
# These come from an element's attributes, and are not inherited.
WIDGET, SCRIPTED_WIDGET, CONTROL, HIDING_NAME, DISPLAY_WORD, CONTACT, SHADOW_ROOT = (1 << bit for bit in range(32, 39))
# These come from its tag name. SPECIAL, SCOPE and FORMATTING are categories of the HTML standard's tree construction.
BLOCK, SPACED, SOFT_SPACED, VOID, RAW, ROOT, METADATA, HIDES_CONTENT = (1 << bit for bit in range(39, 47))
SPECIAL, SCOPE, FORMATTING, ENDS_FOREIGN, TABLE_PART, TABLE_FRAME, HIDDEN_IN_SVG = (1 << bit for bit in range(47, 54))

_HEADINGS = "h1 h2 h3 h4 h5 h6"
_BLOCKS = (
    f"{_HEADINGS} address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption"
    " figure footer form header hgroup hr legend li listing main menu nav ol p plaintext pre search section summary"
    " table td th tr ul xmp"
)
_SCOPES = "applet caption foreignobject marquee object table td template th"
_TAGS = (
    (BLOCK, _BLOCKS),
    (SPACED, "button img input label option rt select text textarea"),
    (SOFT_SPACED, "a small span time"),
    (VOID, "area base basefont bgsound br col embed frame hr img input keygen link meta param source track wbr"),
    (RAW, "iframe noembed noframes noscript plaintext script style textarea title xmp"),
    (ROOT, "article body html main"),
    (METADATA, "form input meta script select textarea title"),
    (HIDES_CONTENT, "annotation annotation-xml audio canvas datalist meter progress rp select template video"),
    (HIDDEN_IN_SVG, "clippath defs desc marker mask metadata pattern symbol"),
    (SPECIAL, f"{_BLOCKS} {_SCOPES} button select tbody tfoot thead"),
    (SCOPE, _SCOPES),
    (FORMATTING, "a b big code em font i nobr s small strike strong tt u"),
    (
        ENDS_FOREIGN,
        f"{_HEADINGS} b big blockquote br center code dd div dl dt em embed hr i img li listing menu meta nobr ol p pre"
        " ruby s small span strike strong sub sup table tt u ul var",
    ),
    (TABLE_PART, "caption colgroup tbody td tfoot th thead tr"),
    (TABLE_FRAME, "colgroup table tbody tfoot thead tr"),
    (FOREIGN, "math svg"),
    (UNPAINTED, "svg"),
    (IN_PARAGRAPH, "p"),
    (CONTACT, "joomla-hidden-mail"),
    (NAV, "button menu nav"),
    (FOOTER, "footer"),
    (ASIDE, "aside"),
    (SOURCES, "cite"),
    (FORM, "form"),
    (HEADING, _HEADINGS),
    (TIME, "time"),
    (ITEM, "li"),
)

# Words within a class, id or role. Those of a language are in `languages/<code>/class_names.toml`.
_NAME_WORDS = (
    (BANNER, "borlabs cmp cmplz cookiebot didomi onetrust tarteaucitron usercentrics"),  # consent managers
    (CONTACT, "spamspan"),  # Drupal
    # Widgets that are hidden only until a click.
    (
        WIDGET,
        "accordion answer carousel collapse collapsed collapsible dialog dropdown expand expandable faq faqs lightbox"
        " modal pane popover popup readmore slide slider spoiler tab tabcontent tabpanel tabs toggle tooltip",
    ),
    # Generic words, which name a widget only on a page that runs scripts.
    (SCRIPTED_WIDGET, "app detail details full more overlay page panel region root section step view"),
    # The last word of a responsive utility class that shows an element: `md:block`, `d-lg-flex`.
    (DISPLAY_WORD, "block cell contents flex grid inline row table"),
)
# Utility classes of CSS frameworks, which apply even if the framework's style sheet was not captured.
_HIDING_CLASSES = "d-none hidden hide screen-reader-text sr-only visually-hidden visuallyhidden"


def build_name_table(*names_by_value: tuple[int, str]) -> Ints:
    """Return a hash table from each of the space-separated names to its value."""
    return build_hash_table((hash_text(name), value) for value, names in names_by_value for name in names.split())


TAGS = build_name_table(*_TAGS)
HIDING_CLASSES = build_name_table((HIDING_NAME, _HIDING_CLASSES))
_ZONE_WORDS = merge_word_lists("class_names", "zones", ZONE_BY_NAME)
# An argument of the kernels, not a constant, so that a new language needs no recompilation.
NAME_WORDS = build_name_table(
    *_NAME_WORDS, *((ZONE_BY_NAME[zone], " ".join(words)) for zone, words in _ZONE_WORDS.items())
)
