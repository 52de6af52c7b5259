"""Checks whether a policy has been materially rewritten."""

from honspark.apps.watch.alerts import MAX_QUOTE_LENGTH, AlertKind, DetectedChange, Quote, format_change_name
from honspark.apps.watch.observation import Observation, ObservedPage
from honspark.apps.watch.site_comparison import SiteComparison
from honspark.apps.watch.text_diff import (
    build_text_excerpt,
    compute_missing_fraction,
    compute_similarity,
    find_missing_texts,
    is_negated,
    split_sentences,
    split_words,
)
from honspark.core.urls import split_host
from honspark.pipeline.extract.policy_links import PolicyKind, classify_policy_link

# The criteria whose wording is watched, and the kind of page that consists of that policy.
POLICIES = {"privacy": PolicyKind.PRIVACY, "advertising": PolicyKind.EDITORIAL, "funding": PolicyKind.EDITORIAL}
_MIN_PAGE_FRACTION = 0.35  # of a policy page, removed or added
_MIN_PASSAGE_FRACTION = 0.6
_MIN_WORD_COUNT = 12  # that have to change on a page
_MIN_SENTENCE_SIMILARITY = 0.7
_MAX_SENTENCES_PAIRED = 200


def check_policy(comparison: SiteComparison, criterion: str) -> None:
    current, baselines = comparison.current, comparison.state.policies
    evidence, baseline = comparison.get_evidence(current, criterion), baselines.get(criterion)
    if not evidence:
        if criterion not in comparison.state.proofs:
            baselines.pop(criterion, None)
        return
    is_changed = baseline and not current.has_unchanged_page(baseline)
    previous = comparison.load_baseline_observation(baseline) if is_changed else None
    old_evidence = comparison.get_evidence(previous, criterion) if previous else []
    if baseline and previous and old_evidence and not _is_translated(previous, old_evidence[0], current, evidence[0]):
        if current.is_page_unread(baseline.url) or current.is_page_unread(old_evidence[0].url or ""):
            comparison.mark_undecided(format_change_name(AlertKind.REWRITTEN, criterion))
            return
        removed, added, is_material = _compare_policies(criterion, previous, old_evidence, current, evidence)
        if is_material:
            old_quote = Quote(
                old_evidence[0].url, build_text_excerpt(removed, MAX_QUOTE_LENGTH) or "[nothing was removed]"
            )
            new_quote = Quote(evidence[0].url, build_text_excerpt(added, MAX_QUOTE_LENGTH) or "[nothing was added]")
            detail = f"The statement on {criterion} has been materially rewritten."
            change = DetectedChange(AlertKind.REWRITTEN, criterion, detail, old_quote, new_quote)
            if not comparison.record_change(change):
                return
        elif removed or added:
            return  # the baseline stays, so that small edits add up
    baselines[criterion] = comparison.create_baseline(current, evidence[0])


def _is_translated(previous: Observation, old_proof: Quote, current: Observation, proof: Quote) -> bool:
    old, new = previous.get_page(old_proof.url), current.get_page(proof.url)
    return bool(old and new and new.is_translation_of(old))


def _compare_policies(
    criterion: str, previous: Observation, old_evidence: list[Quote], current: Observation, evidence: list[Quote]
) -> tuple[list[str], list[str], bool]:
    """Return the removed sentences, the added sentences, and whether the change is material."""
    old, was_page = _extract_policy_sentences(previous, old_evidence[0], criterion)
    new, is_page = _extract_policy_sentences(current, evidence[0], criterion)
    all_old, all_new = _extract_all_sentences(previous), _extract_all_sentences(current)
    is_additional_page = not previous.get_page(evidence[0].url) and current.get_page(old_evidence[0].url)
    if is_additional_page and not find_missing_texts(old, all_new):
        return [], [], False  # the old policy is unchanged
    removed, added = find_missing_texts(old, all_new), find_missing_texts(new, all_old)
    if reversal := _find_negation_change(removed, added):
        return [reversal[0]], [reversal[1]], True
    fractions = compute_missing_fraction(old, all_new), compute_missing_fraction(new, all_old)
    if not was_page:
        return removed, added, min(fractions) >= _MIN_PASSAGE_FRACTION
    word_count = len(split_words(" ".join(removed + added)))
    changed_fraction = max(fractions[0], fractions[1] * is_page)
    return removed, added, changed_fraction >= _MIN_PAGE_FRACTION and word_count >= _MIN_WORD_COUNT


def _extract_policy_sentences(observation: Observation, proof: Quote, criterion: str) -> tuple[list[str], bool]:
    """Return the sentences of the policy that contains `proof`, and whether the policy is a whole page."""
    page = observation.get_page(proof.url)
    if page and _is_policy(page, criterion) and page.content:
        return split_sentences(page.content), True
    return split_sentences([proof.text or ""]), False


def _is_policy(page: ObservedPage, criterion: str) -> bool:
    return bool(classify_policy_link(split_host(page.url)[1], page.row["title"] or "") & POLICIES[criterion])


def _extract_all_sentences(observation: Observation) -> list[str]:
    return split_sentences({text for page in observation.readable_pages for text in page.texts})


def _find_negation_change(removed: list[str], added: list[str]) -> tuple[str, str] | None:
    """Return a removed sentence and a similar added one, of which only one is negated."""
    candidates = [(text, split_words(text)) for text in added[:_MAX_SENTENCES_PAIRED]]
    for text in removed[:_MAX_SENTENCES_PAIRED]:
        old = split_words(text)
        closest, new = max(candidates, key=lambda candidate: compute_similarity(old, candidate[1]), default=("", ()))
        if compute_similarity(old, new) >= _MIN_SENTENCE_SIMILARITY and is_negated(old) != is_negated(new):
            return text, closest
    return None
