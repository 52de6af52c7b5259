from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.apps.alerts.diff import compute_alert_diff, format_segments

UNCHANGED = "We keep your data safe. " * 60


def format_diff(before, after, kind="rewritten"):
    diff = compute_alert_diff({"before_text": before, "after_text": after, "kind": kind})
    return format_segments(diff.before, "[-", "-]"), format_segments(diff.after, "{+", "+}")


def test_a_change_deep_in_a_long_quote_survives_truncation():
    before, after = (f"{UNCHANGED}We {verb} your data. {UNCHANGED}".strip() for verb in ("never sell", "may share"))
    assert format_diff(before, after) == ("… We [-never sell-] your data. …", "… We {+may share+} your data. …")


def test_unrelated_quotes_differ_as_a_whole_and_a_reason_is_not_compared():
    assert format_diff("We take no ads.", "Come to our open day.") == (
        "[-We take no ads.-]",
        "{+Come to our open day.+}",
    )
    assert format_diff("Welcome.", "[timeout]", "unreachable") == ("Welcome.", "[timeout]")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(*[st.text("ab .é", min_size=1, max_size=60).map(str.strip)] * 2)
def test_short_quotes_are_reproduced_exactly(before, after):
    diff = compute_alert_diff({"before_text": before, "after_text": after, "kind": "lost"})
    assert (format_segments(diff.before), format_segments(diff.after)) == (before, after)
