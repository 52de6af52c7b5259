"""Checks that a site is reachable and still the same site. Otherwise its criteria are not compared."""

from honspark.apps.watch.alerts import CONDITION_KINDS, AlertKind, DetectedChange, Quote
from honspark.apps.watch.observation import Observation
from honspark.apps.watch.site_comparison import SiteComparison
from honspark.apps.watch.text_diff import build_text_excerpt, compute_missing_fraction, split_words
from honspark.core.verdicts import Coverage
from honspark.pipeline.judge.aggregates import HEALTH_PAGE_THRESHOLD

_ROUNDS_IF_UNREACHABLE = 3
_MIN_HEALTH_DROP = 0.25
_MIN_REPLACED_FRACTION = 0.5
_MIN_WORD_COUNT = 25  # to determine the topic of a site
_MAX_EXCERPT_LENGTH = 300  # characters


def check_condition(comparison: SiteComparison) -> AlertKind | None:
    """Record or close the site-wide conditions, and return the current one, or None if there is none."""
    condition, crawl = _detect_condition(comparison), comparison.current.crawl
    if condition is None:
        for kind in comparison.open_alerts.keys() & set(CONDITION_KINDS):
            home_quote = _quote_home_page(comparison.current)
            comparison.close_alert(comparison.open_alerts[kind], AlertKind.RECOVERED, "The site is back.", home_quote)
        return None

    kind, detail = condition
    for name in comparison.state.suspicions.keys() - {kind}:
        comparison.mark_undecided(name)
    if kind not in comparison.open_alerts:
        old, new = _quote_home_page(comparison.load_baseline_observation()), _quote_home_page(comparison.current)
        new = new if new.text else Quote(crawl.moved_to or crawl.seed, f"[{crawl.reason}]")
        required_rounds = _ROUNDS_IF_UNREACHABLE if kind is AlertKind.UNREACHABLE else 2
        comparison.record_change(DetectedChange(kind, None, detail, old, new, required_rounds))
    return kind


def _detect_condition(comparison: SiteComparison) -> tuple[AlertKind, str] | None:
    crawl, home = comparison.current.crawl, comparison.current.home
    if crawl.coverage is Coverage.MOVED:
        return AlertKind.MOVED, f"The home page now leads to {crawl.moved_to}."
    if home and home.row["problem"] == "parked":
        return AlertKind.PARKED, "The domain is parked or for sale."
    if crawl.failed or home is None:
        return AlertKind.UNREACHABLE, f"The site cannot be read: {crawl.reason}."
    if not comparison.current.readable_pages:
        return AlertKind.UNREACHABLE, "The site answers only with error pages."
    if comparison.state.last_good and crawl.unchanged == crawl.pages:
        return None
    if _is_off_topic(comparison):
        return AlertKind.OFF_TOPIC, "The content has been replaced, and is no longer about health."
    if _is_reduced_to_one_page(comparison):
        return AlertKind.UNREACHABLE, "Every address of the site shows the same short page, or none."
    return None


def _is_off_topic(comparison: SiteComparison) -> bool:
    health = comparison.current.summary["health"]
    previous = comparison.load_baseline_observation() if health < HEALTH_PAGE_THRESHOLD else None
    if not previous or (previous.summary["health"] or 0) - health < _MIN_HEALTH_DROP:
        return False
    # A smaller or a larger crawl shifts the score too, but leaves one side's text within the other's.
    old, new = previous.content, comparison.current.content
    is_replaced = min(compute_missing_fraction(old, new), compute_missing_fraction(new, old)) > _MIN_REPLACED_FRACTION
    return is_replaced and not _is_one_short_page(comparison.current)


def _is_reduced_to_one_page(comparison: SiteComparison) -> bool:
    previous = comparison.load_baseline_observation() if _is_one_short_page(comparison.current) else None
    if not previous or len(previous.readable_pages) < 2:
        return False
    old, new = previous.readable_pages[0].texts, comparison.current.readable_pages[0].texts
    return compute_missing_fraction(new, old) > _MIN_REPLACED_FRACTION


def _is_one_short_page(observation: Observation) -> bool:
    first, *others = observation.readable_pages
    is_short = len(split_words(" ".join(first.texts))) < _MIN_WORD_COUNT
    return is_short and all(page.normalized_text == first.normalized_text for page in others)


def _quote_home_page(observation: Observation | None) -> Quote:
    home = observation and observation.home
    return Quote(home.url, build_text_excerpt(home.content or home.texts, _MAX_EXCERPT_LENGTH)) if home else Quote()
