import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, Option

from honspark.errors import UsageError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import format_name_list, print_rows
from honspark.settings import SettingOverrides

if TYPE_CHECKING:
    from honspark.ml.datasets.ratings import Rating
    from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)


_MODEL_RATER = "honspark"
_DEFAULT_RATER = "rater"
_MAX_PAIRED_RATERS = 20


@options.add_setting_options("warehouse")
def agreement(
    file: Annotated[
        Path | None,
        Argument(
            metavar="RATINGS",
            help="A table of site or url, criterion, rater and verdict, or with a column for each rater.",
        ),
    ] = None,
    reviews: Annotated[bool, Option("--reviews", help="Compare the reviewers in the warehouse.")] = False,
    with_model: Annotated[
        bool, Option("--with-model", help="The model is a rater too: its audits, or its verdicts on sites.")
    ] = False,
    raters: Annotated[
        list[str] | None, Option("--rater", metavar="NAME", help="Only these raters. Repeat it for each.")
    ] = None,
    counts: Annotated[
        bool, Option("--counts", help="Each column is a category, and each cell a number of raters.")
    ] = False,
    pairs: Annotated[bool, Option("--pairs", help="Print the rows of each pair of raters.")] = False,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Agreement between raters on each criterion: kappas, and the ICC for scales."""
    if bool(file) == reviews:
        raise UsageError("Give either a file of ratings or --reviews.")
    if counts and (reviews or raters or with_model or pairs):
        raise UsageError("--counts goes with a file, and with no --rater, --with-model or --pairs. Leave one out.")

    from honspark.ml.datasets.ratings import count_ratings, read_ratings
    from honspark.ml.evaluation.agreement import compute_agreement_rows, compute_pair_rows

    warehouse = options.open_warehouse(**overrides)
    if file:
        selected = [name for name in raters or () if not (with_model and name.casefold() == _MODEL_RATER)]
        ratings = read_ratings(file, selected, counts, _DEFAULT_RATER if with_model else None)
        if with_model:
            model_ratings = _read_model_ratings(warehouse.require_existing(), ratings.ratings)
            ratings = replace(count_ratings([*ratings.ratings, *model_ratings]), ignored=ratings.ignored)
    else:
        from honspark.apps.audit.comparisons import read_answer_ratings
        from honspark.apps.review import read_review_ratings

        decisions = read_review_ratings(warehouse.require_existing(), _MODEL_RATER if with_model else None)
        ratings = count_ratings([*decisions, *read_answer_ratings(warehouse)], raters or ())
    if pairs and len(ratings.raters) > _MAX_PAIRED_RATERS:
        raise UsageError(f"--pairs compares up to {_MAX_PAIRED_RATERS} raters. Choose them with --rater.")
    rows: Sequence[Mapping[str, object]] = (
        compute_pair_rows(ratings.ratings) if pairs else compute_agreement_rows(ratings.counts, ratings.ratings)
    )
    if not rows:
        advice = (
            "Get second opinions on the same captures, or add --with-model." if reviews else "Add a second rater's."
        )
        raise UsageError(f"Nothing has two ratings. {advice}")
    _print_agreement(rows, output)
    if ratings.raters:
        logger.info(f"Raters: {format_name_list(ratings.raters)}.")
    logger.info(
        f"Ratings: {format_name_list(rating for item_counts in ratings.counts.values() for rating in item_counts)}."
    )
    if ratings.ignored:
        logger.warning(f"Columns not read: {format_name_list(ratings.ignored)}.")
    if single_rated := [
        " ".join(item).strip() for item, item_counts in ratings.counts.items() if item_counts.total() < 2
    ]:
        logger.warning(
            f"Left out with fewer than two ratings ({len(single_rated):,}): {format_name_list(single_rated)}."
        )


def _read_model_ratings(warehouse: Warehouse, ratings: Sequence[Rating]) -> list[Rating]:
    """Return the model's ratings of what people rated: from the page's latest audit, or else on the whole site."""
    from honspark.apps.audit.comparisons import convert_to_ratings, read_page_verdicts
    from honspark.apps.review.evaluation_sources import read_stored_verdicts

    rated = {(rating.site, rating.criterion) for rating in ratings}
    keys = {key for key, _ in rated}
    verdicts = read_page_verdicts(warehouse, keys)
    verdicts += read_stored_verdicts(warehouse, keys - {row["site"] for row in verdicts})
    model_ratings = [rating for rating in convert_to_ratings(verdicts, _MODEL_RATER) if rating[:2] in rated]
    if not model_ratings:
        raise UsageError(
            f"{warehouse.location} has no verdict on what was rated. Name each criterion as its checklist does, "
            "and run `honspark audit` on the pages or `honspark check` on the sites."
        )
    if missing := rated - {rating[:2] for rating in model_ratings}:
        logger.warning(
            f"The model decided nothing on {len(missing):,} of them: {format_name_list(map(' '.join, missing))}."
        )
    return model_ratings


def _print_agreement(rows: Sequence[Mapping[str, object]], output: options.OutputFormat) -> None:
    """Print one table for categories and one for scales, or all columns in another format."""
    from honspark.ml.evaluation.agreement import SCALE_COLUMNS

    if output != "table":
        print_rows(rows, list(rows[0]), output)
        return
    print_rows(rows, [name for name in rows[0] if name not in SCALE_COLUMNS], output)
    if scales := [row for row in rows if row["icc_items"] is not None]:
        print()
        print_rows(
            scales, [name for name in rows[0] if name in ("rater", "other_rater", "criterion", *SCALE_COLUMNS)], output
        )
