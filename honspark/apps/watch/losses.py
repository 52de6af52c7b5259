"""Checks whether the evidence for a criterion has been removed or restored."""

from honspark.apps.watch.alerts import LOSS_KINDS, Alert, AlertKind, DetectedChange, Quote, format_change_name
from honspark.apps.watch.observation import Observation, PageStatus
from honspark.apps.watch.proofs import (
    NAMED_CRITERION,
    extract_names,
    find_removed_names,
    find_reversal,
    has_contact_address,
    has_person_name,
    is_possible_proof,
    is_verbatim,
    is_visible,
    quote_replacement,
)
from honspark.apps.watch.site_comparison import SiteComparison
from honspark.apps.watch.text_diff import (
    compute_similarity,
    join_normalized_words,
    split_words,
)
from honspark.core.urls import compute_page_key
from honspark.core.verdicts import Coverage, Verdict
from honspark.crawl import FetchOutcome
from honspark.crawl.scope import CrawlScope
from honspark.crawl.stats import MAX_CONSECUTIVE_FAILURES

_DISCLAIMER_CRITERION = "complementarity"
_CONTACT_CRITERION = "contact"
# A site states these once, so a removal is a change. Dates, references and contact details change routinely.
_STATEMENT_CRITERIA = (NAMED_CRITERION, _DISCLAIMER_CRITERION, "privacy", "funding", "advertising")
_MIN_REWORDING_SIMILARITY = 0.8
# Fractions of the distance from the threshold to 1.
_STRONG_MARGIN = 0.8
_LOW_CONFIDENCE_MARGIN = 0.4
_NEAR_MISS_RATIO = 0.75  # of the threshold
_MAX_NEW_LINKS = 20
# Rounds that must show a loss: with every page read; with a known page failing; with a new page failing.
_ROUNDS, _ROUNDS_IF_OLD_PAGE_FAILS, _ROUNDS_IF_NEW_PAGE_FAILS = 2, 3, 6
_ROUNDS_UNVERIFIED = 3


def check_criterion(comparison: SiteComparison, criterion: str) -> None:
    """Record or close the `lost`, `weakened` and `unverifiable` changes of `criterion`."""
    unverifiable = _compare_evidence(comparison, criterion)
    alert = comparison.open_alerts.get(format_change_name(AlertKind.UNVERIFIABLE, criterion))
    if unverifiable and not alert:
        comparison.record_change(unverifiable)
    elif alert and not unverifiable:
        if criterion in comparison.state.proofs or not comparison.has_new_model:
            detail = "This criterion can be checked again."
            comparison.close_alert(alert, AlertKind.RECOVERED, detail, Quote(alert["after_url"]))
        else:
            detail = "The old passage is no longer judged to be evidence."
            comparison.close_alert(alert, AlertKind.WITHDRAWN, detail, Quote())


def _compare_evidence(comparison: SiteComparison, criterion: str) -> DetectedChange | None:
    """Compare the evidence with its baseline. Return an `unverifiable` change if this round cannot decide."""
    evidence, proofs = comparison.get_evidence(comparison.current, criterion), comparison.state.proofs
    lost, weakened = (comparison.open_alerts.get(format_change_name(kind, criterion)) for kind in LOSS_KINDS)
    if criterion in comparison.state.weakened and not weakened:  # closed by a review; this crawl is the new baseline
        comparison.state.weakened.remove(criterion)
        proofs.pop(criterion, None)
        if evidence:
            proofs[criterion] = comparison.create_baseline(comparison.current, evidence[0])
        return None
    alert = lost or weakened
    # A new model or a review may find evidence in the previous crawl that was not detected then.
    needs_rescoring = comparison.has_new_model or criterion in comparison.reviews
    if evidence and _is_residue(comparison, criterion, evidence[0], alert):
        comparison.state.leads.append(evidence[0].url or "")
        evidence = []
    if evidence:
        if alert and needs_rescoring and _was_already_met(comparison, criterion, evidence[0]):
            detail = "The site has not changed, but is now judged to meet this."
            _close_alert(comparison, alert, AlertKind.WITHDRAWN, detail, evidence[0])
        elif alert:
            detail = f"The site again discloses {comparison.get_description(criterion)}."
            _close_alert(comparison, alert, AlertKind.REGAINED, detail, evidence[0])
        proofs[criterion] = comparison.create_baseline(comparison.current, evidence[0])
    elif alert and _is_intact(comparison.current, criterion, old := Quote(alert["before_url"], alert["before_text"])):
        _close_alert(comparison, alert, AlertKind.REGAINED, "The passage is back.", old)
    elif lost:
        comparison.state.leads.append(lost["before_url"] or "")
    elif criterion in proofs or needs_rescoring:
        previous = comparison.load_baseline_observation(proofs.pop(criterion, None))
        if previous and (quotes := comparison.get_evidence(previous, criterion)):
            proofs[criterion] = comparison.create_baseline(previous, quotes[0])
            return _verify_loss(comparison, criterion, previous, quotes)
    return None


def _close_alert(comparison: SiteComparison, alert: Alert, kind: AlertKind, detail: str, after: Quote) -> None:
    comparison.close_alert(alert, kind, detail, after)
    comparison.state.weakened = [name for name in comparison.state.weakened if name != alert["criterion"]]


def _was_already_met(comparison: SiteComparison, criterion: str, best: Quote) -> bool:
    last = comparison.load_baseline_observation()
    return bool(last and comparison.get_evidence(last, criterion) and is_verbatim(last, best))


def _is_residue(comparison: SiteComparison, criterion: str, best: Quote, alert: Alert | None) -> bool:
    """Return whether the old proof has gone, and `best` is only what remains of the old site, not a new proof."""
    current, review = comparison.current, comparison.reviews.get(criterion)
    is_weak = not _is_strong(current, criterion, best)
    is_reversed = criterion == _DISCLAIMER_CRITERION and comparison.state.is_disclaimer_reversed
    is_plain_loss = alert and alert["kind"] == AlertKind.LOST and not is_reversed
    is_statement = criterion in _STATEMENT_CRITERIA and not is_plain_loss
    baseline = comparison.state.proofs.get(criterion)
    if not (is_weak or is_statement) or (review and review["evidence_text"] == best.text):
        return False
    if baseline and current.has_unchanged_page(baseline):
        return False
    previous = comparison.load_baseline_observation(baseline) if baseline or alert else None
    if previous is None:
        return False
    if alert:
        is_known = is_verbatim(previous, best) or (alert["after_text"] or "[") in (best.text or "")
        return is_known and not _is_intact(current, criterion, Quote(alert["before_url"], alert["before_text"]))
    quotes = comparison.get_evidence(previous, criterion)
    if is_statement and quotes and _is_statement_withdrawn(comparison, previous, criterion, quotes[0], best):
        return True
    strong_quotes = [quote for quote in quotes if _is_strong(previous, criterion, quote)]
    is_strong_proof_gone = bool(strong_quotes) and not any(is_visible(current, quote) for quote in strong_quotes)
    return is_weak and is_strong_proof_gone and is_verbatim(previous, best)


def _is_strong(observation: Observation, criterion: str, quote: Quote, margin: float = _STRONG_MARGIN) -> bool:
    threshold = observation.verdicts[criterion]["threshold"]
    return quote.score >= threshold + margin * (1 - threshold)


def _is_statement_withdrawn(
    comparison: SiteComparison, previous: Observation, criterion: str, proof: Quote, best: Quote
) -> bool:
    """Return whether `proof` has been deleted or reversed, however well `best` scores."""
    current = comparison.current
    if current.get_page_status(proof.url or "", previous) not in (PageStatus.SEEN, PageStatus.GONE):
        return False
    if criterion == NAMED_CRITERION:
        evidence_text = join_normalized_words(quote.text or "" for quote in current.get_proofs(criterion))
        is_person_gone = any(name not in evidence_text for name in find_removed_names(current, proof))
        old_text = "".join(page.normalized_text for page in previous.readable_pages) if is_person_gone else ""
        has_new_words = any(name not in old_text for name in extract_names(best))
        return is_person_gone and not (has_new_words and has_person_name(comparison.model, best))  # a new author
    if is_visible(current, proof):
        return False
    if criterion == _DISCLAIMER_CRITERION and find_reversal(previous, current, proof):
        return True
    # Edits within a policy page are for `check_policy` to judge.
    return is_verbatim(previous, best) and not (criterion == "privacy" and best.url == proof.url)


def _verify_loss(
    comparison: SiteComparison, criterion: str, previous: Observation, quotes: list[Quote]
) -> DetectedChange | None:
    current = comparison.current
    proof = quotes[0]
    is_intact = _is_intact(current, criterion, proof)
    is_disclaimer_gone = criterion == _DISCLAIMER_CRITERION and not is_intact
    reversal = find_reversal(previous, current, proof) if is_disclaimer_gone else None
    is_name_gone = criterion == NAMED_CRITERION and find_removed_names(current, proof)
    if is_intact or (not reversal and not is_name_gone and _is_reworded(current, criterion, proof)):
        return None
    urls = [*(quote.url or "" for quote in quotes), *(page.url for page in previous.get_plausible_pages(criterion))]
    statuses = {url: current.get_page_status(url, previous) for url in urls}
    comparison.state.leads += [*statuses, *_find_new_links(previous, current, urls[0])]
    if failed := [url for url, status in statuses.items() if status is PageStatus.FAILED]:
        comparison.unverified.append(f"{criterion}: {failed[0]} could not be read")
        for kind in LOSS_KINDS:
            comparison.mark_undecided(format_change_name(kind, criterion))
        return _create_unverifiable_change(comparison, criterion, proof, Quote(failed[0], "[the page cannot be read]"))

    is_untried = PageStatus.UNTRIED in statuses.values()
    rounds = None if is_untried else _count_confirmation_rounds(previous, current, criterion)
    if rounds and current.verdicts[criterion]["verdict"] == Verdict.NOT_APPLICABLE:  # the claims were removed too
        del comparison.state.proofs[criterion]
        return None
    reason = current.verdicts[criterion]["reason"]
    if not _record_loss(comparison, criterion, previous, proof, reversal, rounds) and reason:
        comparison.unverified.append(f"{criterion}: {reason}")
    explanation = Quote(proof.url, f"[{reason or 'too little of the site could be read'}]")
    return None if rounds else _create_unverifiable_change(comparison, criterion, proof, explanation)


def _record_loss(
    comparison: SiteComparison,
    criterion: str,
    previous: Observation,
    proof: Quote,
    reversal: Quote | None,
    rounds: int | None,
) -> bool:
    """Record `proof` as lost or weakened, and return whether an alert is now open for it."""
    weakened = comparison.open_alerts.get(format_change_name(AlertKind.WEAKENED, criterion))
    review = comparison.reviews.get(criterion)
    rejected = review["model_text"] if review and review["verdict"] != Verdict.MET else None
    remaining = [quote for quote in comparison.current.get_plausible_passages(criterion) if quote.text != rejected]
    # A passage that the site already had, and that the model clearly rejects, does not soften the loss of a strong
    # proof. A new one may be a rewording that the model misses.
    if _is_strong(previous, criterion, proof):
        remaining = [
            quote
            for quote in remaining
            if not (is_verbatim(previous, quote) and _is_rejected(comparison, criterion, quote))
        ]
    # A low-confidence proof is often a false positive, on a site whose real evidence the model misses.
    old_proofs = comparison.get_evidence(previous, criterion)
    has_confident_proof = any(_is_strong(previous, criterion, old, _LOW_CONFIDENCE_MARGIN) for old in old_proofs)
    is_low_confidence = not review and not has_confident_proof
    if (remaining or is_low_confidence) and not reversal:
        after = remaining[0] if remaining else quote_replacement(previous, comparison.current, proof)
        comparison.state.leads.append(after.url or "")
        detail = f"The proof has gone. Review whether what remains discloses {comparison.get_description(criterion)}."
        change = DetectedChange(AlertKind.WEAKENED, criterion, detail, proof, after, rounds)
        if not weakened and comparison.record_change(change):
            comparison.state.weakened.append(criterion)
        return criterion in comparison.state.weakened
    detail = f"The site no longer discloses {comparison.get_description(criterion)}."
    if reversal:
        detail = "The site now says the opposite of its disclaimer."
    replacement = reversal or quote_replacement(previous, comparison.current, proof)
    change = DetectedChange(AlertKind.LOST, criterion, detail, proof, replacement, rounds)
    if not comparison.record_change(change, replaces=weakened):
        return False
    del comparison.state.proofs[criterion]
    if criterion == _DISCLAIMER_CRITERION:
        comparison.state.is_disclaimer_reversed = bool(reversal)
    if weakened:
        comparison.state.weakened.remove(criterion)
    return True


def _is_rejected(comparison: SiteComparison, criterion: str, quote: Quote) -> bool:
    """Return whether `quote` scores far below the threshold, or is not strong and proves nothing by itself."""
    current = comparison.current
    if quote.score < _NEAR_MISS_RATIO * current.verdicts[criterion]["threshold"]:
        return True
    return not _is_strong(current, criterion, quote) and not is_possible_proof(comparison.model, criterion, quote)


def _create_unverifiable_change(
    comparison: SiteComparison, criterion: str, proof: Quote, explanation: Quote
) -> DetectedChange:
    detail = f"It can no longer be checked whether the site discloses {comparison.get_description(criterion)}."
    return DetectedChange(AlertKind.UNVERIFIABLE, criterion, detail, proof, explanation, _ROUNDS_UNVERIFIED)


def _is_intact(current: Observation, criterion: str, proof: Quote) -> bool:
    """Return whether `proof` is still on the site. Without its name, a qualification is not."""
    return is_visible(current, proof) and not (criterion == NAMED_CRITERION and find_removed_names(current, proof))


def _is_reworded(current: Observation, criterion: str, proof: Quote) -> bool:
    """Return whether `proof` has been moved or reworded, and now scores below the threshold."""
    if criterion == _CONTACT_CRITERION and has_contact_address(current, proof):
        return True
    plausible = current.get_plausible_passages(criterion)
    for passage in current.get_best_passages(criterion):
        similarity = compute_similarity(split_words(passage.text or ""), split_words(proof.text or ""))
        if similarity == 1 or (similarity >= _MIN_REWORDING_SIMILARITY and passage in plausible):
            return True
    return False


def _count_confirmation_rounds(previous: Observation, current: Observation, criterion: str) -> int | None:
    """Return the rounds required to confirm a loss, or None if the evidence may be on a page not crawled."""
    old, new = previous.crawl, current.crawl
    if new.coverage is not Coverage.COMPLETE and new.max_pages <= new.pages and new.max_pages < old.max_pages:
        return None
    failing = _list_failed_pages(current) - _list_failed_pages(previous)
    if current.verdicts[criterion]["verdict"] == Verdict.UNKNOWN or new.coverage is Coverage.PARTIAL:
        # A few unreadable policy pages only delay the alert. An aborted crawl suppresses it.
        if new.coverage is not Coverage.PARTIAL or len(failing) >= MAX_CONSECUTIVE_FAILURES:
            return None
        if not failing and new.reason != old.reason:
            return _ROUNDS_IF_OLD_PAGE_FAILS
    if not failing:
        return _ROUNDS
    return _ROUNDS_IF_OLD_PAGE_FAILS if failing <= previous.pages.keys() else _ROUNDS_IF_NEW_PAGE_FAILS


def _list_failed_pages(observation: Observation) -> set[str]:
    crawl, pages = observation.crawl, observation.pages.values()
    urls = [error.url for error in crawl.errors]
    urls += [url for url, outcome in crawl.first.items() if outcome is FetchOutcome.FAILED]
    urls += [page.url for page in pages if observation.get_page_status(page.url) is PageStatus.FAILED]
    return set(map(compute_page_key, urls))


def _find_new_links(previous: Observation, current: Observation, proof_url: str) -> list[str]:
    """List the new links on `proof_url` and the home page, the likeliest targets of moved evidence."""
    scope = CrawlScope(current.crawl.site)
    new_urls: dict[str, str] = {}
    for old, new in ((previous.get_page(proof_url), current.get_page(proof_url)), (previous.home, current.home)):
        if old and new:
            known = {compute_page_key(url) for url in old.extract_links()} | current.pages.keys()
            urls_by_key = {compute_page_key(url): url for url in new.extract_links() if scope.contains(url)}
            new_urls |= {key: url for key, url in urls_by_key.items() if key not in known}
    return list(new_urls.values())[:_MAX_NEW_LINKS]
