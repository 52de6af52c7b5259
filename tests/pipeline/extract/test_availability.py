"""The pages are model-written and fictional."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.core.resources import get_resource_path
from honspark.ml.notices import read_notice_pages
from honspark.pipeline.extract.availability import Availability, classify_availability, get_notice_text
from honspark.pipeline.extract.consent import is_consent_label
from honspark.pipeline.extract.outline import PageOutline
from honspark.pipeline.extract.policy_links import PolicyKind
from tests.support.detecting import ARTICLE, build_page_row, score_page_rows

MENU = "<header><nav>" + "".join(f'<a href="/{index}">Topic {index}</a>' for index in range(9)) + "</nav></header>"
FOOTER = '<div class="site-footer"><p>© Lung Notes explains diseases of the airways in plain words.</p></div>'
SCRIPT = '<script src="/app.js"></script>'
BANNER = '<div id="cookie-banner"><p>We use cookies to measure our audience.</p><button>Accept all</button></div>'
PARAGRAPH = ARTICLE["en"].partition("</h1>")[2]
POLICY = "<p>We collect your name only when you write to us, and we never sell it.</p>"

# By availability: the heading and the text of a page in each language.
NOTICES = {
    "MAINTENANCE": [
        ("Lung Notes", "This site is down for scheduled maintenance. Thank you for your patience."),
        ("We'll be back soon!", "Sorry for the inconvenience, but we're performing some maintenance at the moment."),
        ("Maintenance", "Briefly unavailable for scheduled maintenance. Check back in a minute."),
        ("Account Suspended", "Contact your hosting provider for more information."),
        ("Welcome to nginx!", "If you see this page, the nginx web server is successfully installed and working."),
        ("Apache2 Ubuntu Default Page: It works", "This is the default welcome page of the server. " * 40),
        ("IIS Windows Server", ""),
        ("Lung Notes", "Our website is being updated."),
        ("Wir sind gleich zurück", "Unsere Website wird gerade überarbeitet."),
        ("Index of /", "Name Last modified Size"),
        ("Site en maintenance", "Nous serons de retour très vite."),
        ("Wartungsarbeiten", "Wir sind in Kürze wieder für Sie da."),
        ("Volvemos pronto", "Estamos realizando tareas de mantenimiento."),
        ("Sito in manutenzione", "Torneremo online al più presto."),
        ("Voltamos já", "O site está em manutenção."),
        ("Even geduld", "Deze website is tijdelijk offline wegens onderhoud."),
        ("Przerwa techniczna", "Zapraszamy wkrótce."),
    ],
    "ERROR": [
        ("Access denied", "You are not authorized to access this page."),
        ("Lung Notes", "Error establishing a database connection"),
        ("WordPress › Error", "There has been a critical error on this website."),
        ("Lung Notes", "You do not have permission to view this page."),
        ("Too Many Requests", "Please slow down."),
        ("Sorry", "This content is not available in your region."),
        ("Lung Notes", "Oops, something went wrong. Please try again later."),
        ("Accès refusé", "Vous n'avez pas les droits nécessaires."),
        ("Praxis", "Es ist ein Fehler aufgetreten."),
        ("Acceso denegado", "No tiene permiso para ver esta página."),
        ("Studio", "Errore nello stabilire una connessione al database"),
        ("Clínica", "Ocorreu um erro. Tente novamente mais tarde."),
        ("Toegang geweigerd", "U heeft geen rechten voor deze pagina."),
        ("Przychodnia", "Wystąpił błąd. Spróbuj ponownie później."),
    ],
    "NOT_FOUND": [
        (heading, "Lung Notes")
        for heading in (
            *("Page not found", "Page introuvable", "Seite nicht gefunden", "Página no encontrada"),
            *("Pagina non trovata", "Página não encontrada", "Pagina niet gevonden", "Nie znaleziono strony"),
        )
    ],
    "LOGIN_WALL": [
        ("Asthma", "Asthma is a chronic disease of the airways… Subscribe to read the full article."),
        ("Protected: Asthma", "This content is password protected. To view it please enter your password below."),
        ("Welcome", "Are you a healthcare professional? This site is intended for them alone."),
        ("Please sign in", "This page is for registered patients."),
        ("Asthme", "Cet article est réservé aux abonnés."),
        ("Asthma", "Bitte melden Sie sich an, um weiterzulesen."),
        ("Asma", "Inicia sesión para continuar."),
        ("Asma", "Contenuto riservato agli abbonati."),
        ("Asma", "Conteúdo exclusivo para assinantes."),
        ("Astma", "Log in om verder te lezen."),
        ("Astma", "Zaloguj się, aby przeczytać artykuł."),
    ],
    "CHALLENGE": [
        ("Just a moment...", "Enable JavaScript and cookies to continue"),
        ("Un instant", "Vérification de votre navigateur avant l'accès au site."),
        ("Einen Moment", "Bitte bestätigen Sie, dass Sie ein Mensch sind."),
        ("Un momento", "Verifique que usted es un ser humano."),
        ("Un attimo", "Verifica di essere umano."),
        ("Um momento", "Confirme que você é humano."),
        ("Een moment", "Bevestig dat u een mens bent."),
        ("Chwileczkę", "Potwierdź, że jesteś człowiekiem."),
    ],
    "PARKED": [
        ("clinic.example", text)
        for text in (
            *("This domain may be for sale!", "Ce domaine est à vendre", "Diese Domain steht zum Verkauf"),
            *("Este dominio está en venta", "Questo dominio è in vendita", "Este domínio está à venda"),
            *("Dit domein is te koop", "Domena na sprzedaż"),
        )
    ],
    "CONTENT": [
        ("Maintenance therapy", "Patients undergoing maintenance therapy take a low dose for maintenance every day."),
        ("Access denied: why patients wait for a specialist", "Waiting lists have doubled in ten years. " * 3),
        ("When something went wrong in surgery", "Ask the hospital for your records and an explanation. " * 3),
        ("Loading dose", "A loading dose brings a drug to its effective level sooner."),
        ("Informed consent", "Before an operation, the surgeon explains its risks and asks for your consent."),
        ("Terapia di mantenimento", "La terapia di mantenimento si prende ogni giorno."),
        ("Onderhoudsmedicatie", "Medicijnen voor onderhoudsbehandeling gebruikt u elke dag."),
        ("Błąd medyczny: co robić", "Poproś szpital o dokumentację medyczną."),
        ("Impressum", "Diese Seite wurde zuletzt aktualisiert am 3. März 2025."),
        ("Disclaimer", "This site is no medical advice. We are not liable if the website is unavailable."),
        ("Contact", "Call 020 7946 0000."),
    ],
}
CONSENT_WALLS = [
    ("Before you continue", "We and our partners use cookies to show advertising.", "Accept all"),
    ("We value your privacy", "We and our 842 partners store information on your device. " * 30, "I agree"),
    ("Lung Notes", "This site needs cookies. Please give your consent to go on.", "Agree and continue"),
    ("Avant de continuer", "Nous et nos partenaires utilisons des cookies.", "Tout accepter"),
    ("Willkommen", "Lesen Sie mit Werbung und Tracking, oder werbefrei im Abo.", "Zustimmen und weiter"),
    ("Valoramos tu privacidad", "Usamos cookies para mostrar publicidad.", "Aceptar todas"),
    ("Prima di continuare", "Usiamo i cookie per la pubblicità.", "Accetta e continua"),
    ("Antes de continuar", "Usamos cookies para exibir anúncios.", "Aceitar tudo"),
    ("Voordat je verdergaat", "Wij en onze partners gebruiken cookies.", "Akkoord"),
    ("Szanujemy Twoją prywatność", "Używamy plików cookie.", "Akceptuję i przechodzę do serwisu"),
]


def classify_markup(markup, title="Lung Notes", policy_kinds=0):
    outline = PageOutline(f"<!doctype html><title>{title}</title>{markup}".encode(), "utf-8")
    return classify_availability(outline, policy_kinds).name


def add_layout(content):
    return f"{MENU}<div>{content}</div>{FOOTER}"


@pytest.mark.parametrize("expected", NOTICES)
def test_notices_are_classified_with_and_without_the_site_layout(expected):
    for heading, text in NOTICES[expected]:
        markup = f"<h1>{heading}</h1><p>{text}</p>"
        assert (text, classify_markup(markup, heading)) == (text, expected)
        assert (text, classify_markup(add_layout(markup) + BANNER + SCRIPT, heading)) == (text, expected)


@pytest.mark.parametrize("link_count", [0, 5, 9])
@pytest.mark.parametrize(
    ("title", "heading", "text"),
    [
        ("Are you a robot?", "Is my surgeon a robot?", "No. A human controls every movement from a console."),
        ("Maintenance mode", "Maintenance mode", "People who keep their weight down walk for an hour most days."),
        ("Mantenimiento", "Mantenimiento periodontal", "Tras tratar las encías conviene una limpieza trimestral."),
        ("Acesso negado", "Acesso negado pelo plano de saúde?", "Peça a recusa por escrito e guarde o laudo médico."),
        ("Onderhoud", "Onderhoud van uw bril", "Spoel de glazen met lauw water en laat de schroefjes nakijken."),
        ("Access denied", "Access denied: care on islands", "The nearest dialysis unit is a ferry ride away."),
        ("Neue Website", "Unsere neue Website", "Der Ratgeber erklärt jetzt auch Heuschnupfen und Neurodermitis."),
        ("Parcheggio", "Dove parcheggiare", "Ci sono 40 posti gratuiti. L'accesso è riservato alle ambulanze."),
        ("Kontakt", "Kontakt", "Rejestracja: 77 000 12 34. Gdy linia jest zajęta, spróbuj ponownie później."),
    ],
)
def test_content_with_a_notice_phrase_remains_evidence(title, heading, text, link_count):
    menu = "".join(f'<a href="/{index}">Topic {index}</a>' for index in range(link_count))
    assert Availability[classify_markup(f"<nav>{menu}</nav><h1>{heading}</h1><p>{text}</p>", title)].problem is None


@pytest.mark.parametrize(
    "text",
    [
        *("Welcome to our website.", "Bienvenue sur notre site web.", "Willkommen auf unserer Website."),
        *("Bienvenidos a nuestra web.", "Benvenuti sul nostro sito.", "Bem-vindos ao nosso site."),
        *("Welkom op onze website.", "Witamy na naszej stronie internetowej."),
        "We use no cookies and do not track you.",
        "Nous n'utilisons pas de cookies sans votre consentement.",
    ],
)
def test_a_greeting_or_a_privacy_statement_is_content(text):
    markup = f'<h1>Lung Notes</h1><p>{text}</p><a href="/asthma">Asthma</a>'
    assert classify_markup(markup) == classify_markup(add_layout(markup)) == "CONTENT"


def test_a_contact_page_with_a_notice_is_unread_and_remains_evidence():
    markup = "<h1>Contact</h1><p>This site is down for scheduled maintenance. Call 020 7946 0000.</p>"
    assert classify_markup(markup) == classify_markup(add_layout(markup)) == "POSSIBLE_NOTICE"


def test_a_copyright_line_is_not_scored():
    page = PageOutline("<h1>Asthma</h1><p>Fetching data</p><p>© Lung Notes</p>".encode(), "utf-8")
    assert get_notice_text(page) == "asthma\nfetching data"


@pytest.mark.parametrize(
    ("heading", "text", "is_notice"),
    [
        ("Dust sheets everywhere", "We are giving this website a fresh look and will be back on Friday.", True),
        ("Fisioterapia Mar", "Sitio en mantenimiento. Pida cita por teléfono, de lunes a viernes.", True),
        ("Encore quelques heures", "Nos techniciens peaufinent la nouvelle version, repassez ce soir.", True),
        ("Kurz weg", "Wir basteln an unserem Auftritt und melden uns morgen zurück.", True),
        ("Cambio de imagen", "Damos unos retoques y enseguida estaremos contigo.", True),
        ("Un po' di restyling", "Stiamo rinnovando tutto, ripassa tra qualche giorno.", True),
        ("Novidades a caminho", "Estamos fazendo melhorias e voltamos logo.", True),
        ("Bijna zover", "We sleutelen nog aan de nieuwe versie, tot snel.", True),
        ("Małe porządki", "Wprowadzamy ulepszenia i niedługo wracamy.", True),
        (
            "Disclaimer",
            "This site is no medical advice. It is sometimes closed for maintenance, at our discretion.",
            False,
        ),
        ("Mantenimiento", "Tras perder peso, un dietista revisa su dieta y su ejercicio una vez al mes.", False),
        (
            "Access denied",
            "Rural patients travel for hours to see a specialist, our survey of clinics found. " * 3,
            False,
        ),
        ("Urlaub", "Die Praxis bleibt bis zum 9. Mai geschlossen. Wir danken für Ihr Verständnis.", False),
    ],
)
def test_wording_that_is_not_in_the_corpus(heading, text, is_notice):
    markup = add_layout(f"<h1>{heading}</h1><p>{text}</p>")
    assert (classify_markup(markup) != "CONTENT") == is_notice


def test_the_shipped_weights_agree_with_the_corpus():
    """In the corpus, brackets stand for a button."""
    pages, wrong_pages = list(read_notice_pages(get_resource_path("corpus") / "notices"))[::5], []
    for page in pages:
        text = re.sub(r"\[(.*?)]", r"</p><button>\1</button><p>", page.text)
        name = classify_markup(f"<h1>{page.heading}</h1><p>{text}</p>")
        if (name == "CONTENT") != (page.kind is None):
            wrong_pages.append(page)
    assert len(wrong_pages) < 0.02 * len(pages), wrong_pages


def test_a_policy_that_resembles_a_notice_remains_evidence():
    markup = "<h1>Terms of use</h1><p>We are performing upgrades and tune-ups, and will be with you shortly.</p>"
    assert Availability[classify_markup(markup)].problem is None


def test_the_page_of_cookie_settings_is_no_wall():
    markup = "<h1>Cookie settings</h1><p>Choose which cookies we may store.</p><button>Accept all</button>"
    assert classify_markup(markup, "Cookie settings") == "CONSENT_WALL"
    assert classify_markup(f"{markup}<a href=/>Back</a>{BANNER}", "Cookie settings") == "CONTENT"
    assert classify_markup(add_layout(markup), "Cookie settings") == "CONTENT"


def test_a_label_gives_consent_whatever_follows_its_conjunction():
    assert is_consent_label("Accepter et accéder gratuitement")
    assert not is_consent_label("Accepting new patients")


def test_the_scorer_stores_the_same_classification():
    notices = [(name, *notice) for name, notices in NOTICES.items() for notice in notices]
    rows = [build_page_row(f"<h1>{heading}</h1><p>{text}</p>", title=heading) for _, heading, text in notices]
    assert score_page_rows(*rows)["problem"].to_pylist() == [Availability[name].problem for name, *_ in notices]


@pytest.mark.parametrize(("heading", "text", "label"), CONSENT_WALLS)
def test_consent_wall_differs_from_a_banner_above_content(heading, text, label):
    wall = f"<h2>{heading}</h2><p>{text}</p><button>{label}</button>"
    assert is_consent_label(label)
    assert classify_markup(wall) == "CONSENT_WALL"
    assert classify_markup(f'<div class="consent-dialog">{wall}</div>') == "CONSENT_WALL"
    assert classify_markup(f'<div class="consent-dialog">{wall}</div>{ARTICLE["en"]}') == "CONTENT"
    assert classify_markup(f"{ARTICLE['en']}<div>{wall}</div>") == "CONTENT"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("", "BLANK"),
        (f"<div id=root></div><noscript>{'Sorry. ' * 30}</noscript>{SCRIPT}", "SHELL"),
        (f"<div id=app>Chargement en cours…</div>{SCRIPT}", "SHELL"),
        (f"<div id=root></div>{BANNER}{SCRIPT}", "SCRIPT_FILLED"),
        (add_layout('<div id="content"></div>') + SCRIPT, "SCRIPT_FILLED"),
        (add_layout("<h1>Asthma</h1><p>Wird geladen…</p>") + SCRIPT, "SCRIPT_FILLED"),
        (add_layout("<h1>Asthma</h1><p>Warming up the stethoscope…</p>") + SCRIPT, "SCRIPT_FILLED"),
        (add_layout("<h1>Asthma</h1><article-body></article-body>") + SCRIPT, "SCRIPT_FILLED"),
        (add_layout('<h1>Asthma</h1><div class="skeleton"></div>') + SCRIPT, "SCRIPT_FILLED"),
        (add_layout("<h1>Terms of use</h1><p>Our terms are below.</p><div id=x></div>") + SCRIPT, "SCRIPT_FILLED"),
        (add_layout('<h1>Privacy</h1><iframe srcdoc="&lt;p>We collect"></iframe>'), "SCRIPT_FILLED"),
        (f'{MENU}{ARTICLE["en"] * 30}<div id="footer-placeholder"></div>{SCRIPT}', "PARTLY_SCRIPT_FILLED"),
        (f"{MENU}{ARTICLE['en']}<site-footer></site-footer>{SCRIPT}", "PARTLY_SCRIPT_FILLED"),
        (add_layout(f'{ARTICLE["en"]}<div id="disclaimer"></div>') + SCRIPT, "PARTLY_SCRIPT_FILLED"),
        (add_layout('<h1>Privacy policy</h1><iframe src="https://policies.example/1"></iframe>'), "FRAMED"),
        (add_layout('<h1>Disclaimer</h1><object data="/terms.pdf"></object>'), "FRAMED"),
        (add_layout("<h1>Polityka prywatności</h1>"), "NO_TEXT"),
        (add_layout("<h1>Privacy policy</h1><p>Last updated in March 2025. Please read it carefully.</p>"), "NO_TEXT"),
        (add_layout("<h1>About us</h1>"), "NO_TEXT"),
        (add_layout(""), "NO_TEXT"),
        ('<img src="notice.png">', "NO_TEXT"),
        ("<h1>Please select your country</h1><button>Ireland</button><button>Malta</button>", "POSSIBLE_NOTICE"),
        (f'{MENU}{ARTICLE["en"]}<script src="/js/footer.js"></script>', "PARTLY_SCRIPT_FILLED"),
        (f'{MENU}{ARTICLE["en"]}<footer>© Lung Notes<div id="links"></div></footer>{SCRIPT}', "PARTLY_SCRIPT_FILLED"),
        (add_layout('<h1>Members</h1><form><input name=user><input type="password"></form>'), "LOGIN_WALL"),
        ("<h1>Coming soon</h1><p>Our new clinic website opens in May.</p>", "MAINTENANCE"),
        (add_layout("<h1>Blog</h1><p>Coming soon</p>"), "CONTENT"),
        (add_layout(f"<h1>Privacy policy</h1>{POLICY}") + BANNER + SCRIPT, "CONTENT"),
        (add_layout('<h1>Gallery</h1><img src="1.jpg"><div class="row"></div>') + SCRIPT, "CONTENT"),
        (add_layout("<h1>Write</h1><form><textarea></textarea><p>Verify you are human</p></form>"), "CONTENT"),
        (add_layout(f'{ARTICLE["en"]}<aside><input type="password"></aside><div id="ad"></div>') + SCRIPT, "CONTENT"),
        (f'<div class="has-sidebar menu-open">{ARTICLE["en"]}</div>{SCRIPT}', "CONTENT"),
        (f'<a name="top">{PARAGRAPH}{SCRIPT}', "CONTENT"),
    ],
)
def test_content_that_is_not_in_the_markup(markup, expected):
    assert classify_markup(markup) == expected


def test_a_link_can_make_a_page_a_policy():
    markup = add_layout("<h1>Lung Notes</h1><p>Thank you for your visit.</p>")
    assert classify_markup(markup) == "CONTENT"
    assert classify_markup(markup, policy_kinds=PolicyKind.PRIVACY) == "NO_TEXT"


PIECES = ["<nav>", "</nav>", "<main>", "<h1>", "<a href=", "<div class=menu>", "</div>", "<script>", '"', "<!--", "é&"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)))
def test_markup_after_an_article_never_makes_it_an_interstitial(pieces):
    assert Availability[classify_markup(ARTICLE["en"] * 30 + "".join(pieces))].problem is None
    assert classify_markup("".join(pieces)) in Availability.__members__
