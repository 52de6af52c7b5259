from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.storage.typed_dates import detect_month_first, parse_date


@pytest.mark.parametrize(
    "text",
    [
        *("2027-03-31", "2027/3/31", "2027-03-31T00:00:00Z", "20270331", "46477", "31/03/2027", "3/31/27 0:00"),
        *("31.03.2027", "31. 3. 2027", "31-Mar-27", "March 31st, 2027", "31 mars 2027", "31. März 2027"),
        *("31 de marzo de 2027", "March 2027", "03/2027", "2027-03"),
    ],
)
def test_spellings_of_one_date(text):
    assert parse_date(text) == date(2027, 3, 31)


@pytest.mark.parametrize("text", ["never", "2027", "Mar 27", "31/02/2027", "1/2", "Q1 2027", "9" * 5000])
def test_text_that_is_not_a_date_is_refused(text):
    with pytest.raises(ValueError, match="is not a date"):
        parse_date(text)


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(ValueError, match="day or the month first"):
        parse_date("03/04/2027")
    assert parse_date("03/04/2027", detect_month_first(["03/04/2027", "12/31/2027"])) == date(2027, 3, 4)
    assert parse_date("03/04/2027", detect_month_first(["31/12/2027", ""])) == date(2027, 4, 3)
    assert detect_month_first(["31/12/2027", "12/31/2027"]) is None


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dates(date(2000, 1, 1), date(2099, 1, 1)), st.text("0123456789/.- mar", max_size=14))
def test_formatted_dates_round_trip_and_other_text_raises_only_value_error(day, noise):
    for pattern in ("%F", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"):
        assert parse_date(day.strftime(pattern)) == day
    with suppress(ValueError):
        parse_date(noise)
