import logging
from pathlib import Path
from shlex import join
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, Option

from honspark.errors import UsageError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import print_rows
from honspark.settings import PathArgument, SettingOverrides, load_settings, normalize_paths

if TYPE_CHECKING:
    from honspark.ml.datasets.extracts import Extract

logger = logging.getLogger(__name__)


def _create_choice_option(choices: str, default: str) -> object:
    return Option(metavar="CHOICE", help=f"Papers' system: {choices}", show_default=default)


@options.add_setting_options("warehouse", "checklist")
def train(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="EXTRACTS", help="CSV, .xlsx or JSON Lines with criterion, text and evidence."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model.")] = Path("model.npz"),
    reviews: Annotated[bool, Option("--reviews", help="Learn from the decisions in the warehouse.")] = False,
    base: Annotated[
        str | None, Option(metavar="FILE", help="The model to start from.", show_default="the one that ships")
    ] = None,
    classifier: Annotated[str | None, _create_choice_option("nb, svm or logistic.", "nb")] = None,
    tokens: Annotated[str | None, _create_choice_option("words, stems, c3, c4, c5 or cooccurrence.", "words")] = None,
    weighting: Annotated[str | None, _create_choice_option("tfc or tfx.", "tfc")] = None,
    selection: Annotated[str | None, _create_choice_option("df, chi2 or zscore.", "df")] = None,
    keep: Annotated[str | None, _create_choice_option("The share of terms that selection keeps.", "30%")] = None,
    unit: Annotated[str | None, _create_choice_option("page, sentence or window.", "page")] = None,
    criterion_choices: Annotated[
        list[str] | None,
        Option(
            "--for",
            metavar="CRITERION=CHOICES",
            help="For one criterion alone: date=sentence,c5 or contact=default. Can be repeated.",
        ),
    ] = None,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Adapt the default model to your extracts or reviews, or train the papers' classifiers on them."""
    choices = {"classifier": classifier, "tokens": tokens, "weighting": weighting}
    choices |= {"selection": selection, "keep": keep, "unit": unit}
    if not files and not reviews:
        raise UsageError("There is nothing to learn from. Give a file of extracts, or --reviews.")
    from honspark.storage.model_files import check_destination

    check_destination(out, "description", "model")

    from honspark.checklists import CRITERION_NAMES, map_items
    from honspark.checklists.files import load_checklists
    from honspark.ml.datasets.extracts import drop_contradictions, read_extracts
    from honspark.ml.training.trainer import TRAINING_COLUMNS, plan_methods, train_model
    from honspark.pipeline.score.model import load_model, save_model

    plan = plan_methods({name: value for name, value in choices.items() if value is not None}, criterion_choices or ())
    items = map_items(load_checklists(load_settings(**overrides).checklist or ()))
    item_names = [name for name, item in items.items() if item.classifier]
    extracts = [extract for file in files or () for extract in read_extracts(file, item_names)]
    if reviews:
        extracts += _read_review_extracts(load_settings(**overrides).warehouse)
    consistent = drop_contradictions(extracts)
    if dropped_count := len(extracts) - len(consistent):
        logger.warning(f"Extracts left out because a later one says the opposite of the same text: {dropped_count:,}.")
    model, rows = load_model(base), list[dict[str, object]]()
    built_in = [extract for extract in consistent if extract.criterion in CRITERION_NAMES]
    if built_in or not item_names:
        model, rows = train_model(model, built_in, plan)
    if item_names:
        from honspark.ml.training.item_classifiers import train_classifiers

        model, item_rows = train_classifiers(model, consistent, item_names)
        rows += [dict.fromkeys(TRAINING_COLUMNS) | row for row in item_rows]
    if ignored_count := sum(extract.criterion not in (*CRITERION_NAMES, *item_names) for extract in consistent):
        logger.warning(f"Decisions left out because no --checklist gives their item a classifier: {ignored_count:,}.")
    save_model(model, out)
    is_validated = any(row["f1"] is not None for row in rows)
    print_rows(rows, TRAINING_COLUMNS if is_validated or output != "table" else TRAINING_COLUMNS[:4], output)
    if is_validated:
        logger.info(
            "Precision, recall and F1 are cross-validated on the extracts. `honspark evaluate` measures whole sites."
        )
    input_arguments = _build_rescore_arguments(overrides["warehouse"]) if reviews else ["ARCHIVE"]
    for name in normalize_paths(overrides["checklist"] or ()):
        input_arguments += ["--checklist", name]
    next_command = join(["honspark", "score", *input_arguments, "--model", str(out)])
    logger.info(f"Wrote model {model.version} to {out}. Next: {next_command}")


def _build_rescore_arguments(warehouse: PathArgument | None) -> list[str]:
    crawls = Path(load_settings(warehouse=warehouse).warehouse, "crawls")
    return [str(crawls) if crawls.is_dir() else "ARCHIVE", *(["--warehouse", str(warehouse)] if warehouse else [])]


def _read_review_extracts(location: str) -> list[Extract]:
    from honspark.apps.review import convert_to_extracts, convert_to_verdicts, read_decisions
    from honspark.warehouse import Warehouse

    decisions = read_decisions(Warehouse(location).require_existing())
    extracts = convert_to_extracts(decisions)
    if not extracts:
        raise UsageError(f"No decision in {location} has a passage to learn from. Review some in `honspark serve`.")
    if without_text := len(convert_to_verdicts(decisions)) - len(extracts):
        logger.warning(f"Decisions left out because they have no passage to learn from: {without_text:,}.")
    return extracts
