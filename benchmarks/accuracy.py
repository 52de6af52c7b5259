"""Print the figures of docs/model-card.md, and fail if one is under its floor."""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import brier_score_loss, roc_auc_score

from honspark.checklists import DETECTORS
from honspark.core.schemas import PAGE_SCHEMA
from honspark.ml.datasets.corpus import read_page_pairs
from honspark.ml.datasets.folds import is_held_out
from honspark.ml.datasets.labels import read_groups, read_labels
from honspark.ml.datasets.training_dataset import SITE_DIRECTORIES, load_training_dataset
from honspark.ml.evaluation.comparison import LabelComparison, compare_with_labels
from honspark.ml.training.fitting import fit_model
from honspark.pipeline.judge.verdicts import judge_sites
from honspark.pipeline.read import read_pages
from honspark.pipeline.score.evidence import parse_candidates
from honspark.pipeline.score.lexicon import load_lexicon
from honspark.pipeline.score.model import DetectorModel, load_model
from honspark.pipeline.score.pages import score_pages
from honspark.pipeline.verify.sites import verify_pages, verify_sites

CORPUS = Path(__file__).parents[1] / "corpus"
RARE_ON_PAGES = ("privacy", "funding", "advertising")
FLOORS = {"sites": 0.895, "pages": 0.80, "contrast pairs": 0.88}
# The shipped first stage was fitted on the held-out sites too. Its figures overstate accuracy, but show a regression.
SHIPPED_FLOORS = {"sites": 0.945, "pages": 0.885, "contrast pairs": 0.88}
type Rows = list[dict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--shipped", action="store_true", help="check the shipped model, which needs no fitting")
    options = parser.parse_args()
    data, model, floors = options.data, load_model(), SHIPPED_FLOORS if options.shipped else FLOORS
    figures = evaluate_contrasts(model)
    if not options.shipped:
        # The verifier never saw the held-out sites, so only the first stage has to be fitted again without them.
        model = fit_model(load_training_dataset(data, CORPUS, with_held_out=False), load_lexicon()).model
        print_dates(data, model)
    figures |= evaluate_sites(data, model) | evaluate_pages(data, model)
    failures = [f"{name}: {figures[name]:.3f} < {floor}" for name, floor in floors.items() if figures[name] < floor]
    if failures:
        sys.exit(f"Accuracy is under its floor. {'; '.join(failures)}")
    print("\nEvery figure is above its floor.")


def score_held_out(model: DetectorModel, directories: Iterable[Path]) -> pa.Table:
    """Return the first stage's page rows for the held-out sites, sorted by site."""
    batches = (
        batch.filter([is_held_out(site) for site in batch["site"].to_pylist()])
        for batch in read_pages(list(map(str, directories)))
    )
    rows = pa.Table.from_batches([score_pages(model, batch) for batch in batches if len(batch)])
    return rows.sort_by([("site", "ascending"), ("url", "ascending")])


def judge_rows(model: DetectorModel, rows: pa.Table) -> tuple[Rows, Rows]:
    """Return the rows of `site_scores` and of `sites`."""
    verdicts, sites = zip(*judge_sites(model, verify_sites(model, rows.to_batches())), strict=True)
    return pa.concat_batches(verdicts).to_pylist(), pa.concat_batches(sites).to_pylist()


def evaluate_sites(data: Path, model: DetectorModel) -> dict[str, float]:
    directories = [data / name for name in SITE_DIRECTORIES]
    labels = [label for directory in directories for label in read_labels(directory / "verdicts.csv")]
    rows = score_held_out(model, directories)
    verdicts, _ = judge_rows(model, rows)
    comparison = compare_with_labels(labels, verdicts)
    print_criteria(
        "sites", comparison, compare_with_labels(labels, judge_rows(replace(model, verification={}), rows)[0])
    )
    print_candidate_recall(comparison, rows)
    print_calibration(comparison, verdicts)
    for column in ("language", "maybe_machine_written"):
        groups = {key: value for path in directories for key, value in read_groups(path / "sites.csv", column).items()}
        print_groups(comparison, groups)
    return {"sites": comparison.compute_macro_average("f1")}


def evaluate_pages(data: Path, model: DetectorModel) -> dict[str, float]:
    labels = [label for label in read_labels(data / "pages/verdicts.csv") if label.criterion not in RARE_ON_PAGES]
    rows = score_held_out(model, [data / "pages"])
    verdicts, sites = judge_rows(model, rows)
    comparison = compare_with_labels(labels, verdicts)
    print_criteria(
        "pages", comparison, compare_with_labels(labels, judge_rows(replace(model, verification={}), rows)[0])
    )
    print_trust(data, sites)
    return {"pages": comparison.compute_macro_average("f1")}


def evaluate_contrasts(model: DetectorModel) -> dict[str, float]:
    """Print the share of the test pairs in which both pages are judged right."""
    pairs = read_page_pairs(CORPUS / "pairs-test")
    capture = {"site": "pair.example", "fetched_at": datetime(2030, 1, 1, tzinfo=UTC), "truncated": False}
    pages = [
        capture | {"url": f"https://pair.example{pair.path}", "charset": "utf-8", "body": markup.encode()}
        for pair in pairs
        for markup in (pair.met, pair.not_met)
    ]
    first_stage = score_pages(model, pa.RecordBatch.from_pylist(pages, PAGE_SCHEMA))
    results = defaultdict[str, list[list[bool]]](list)
    stages = [first_stage.to_pylist(), verify_pages(model, first_stage).to_pylist()]
    for index, (criterion, language, *_) in enumerate(pairs):
        threshold = model.thresholds[criterion]
        is_right = [rows[2 * index][criterion] >= threshold > rows[2 * index + 1][criterion] for rows in stages]
        for group in (language, criterion, "all"):
            results[group].append(is_right)
    print("\ncontrast pairs with both right\n| Group | Pairs | First stage | Verified |")
    for group, values in sorted(results.items(), key=lambda item: (len(item[0]), item[0])):
        print("| {} | {} | {:.0%} | {:.0%} |".format(group, len(values), *np.mean(values, axis=0)))
    return {"contrast pairs": np.mean(results["all"], axis=0)[1]}


def print_criteria(title: str, comparison: LabelComparison, first_stage: LabelComparison) -> None:
    print(f"\n{title}\n| Criterion | Sites | Met | Precision | Recall | F1 | Interval | Without unsure | First stage |")
    sure = comparison.filter_sites(lambda label: not label.unsure)
    for row, sure_row, first_row in zip(
        comparison.build_rows(), sure.build_rows(), first_stage.build_rows(), strict=True
    ):
        print(
            "| {criterion} | {sites} | {met} | {precision:.3f} | {recall:.3f} | {f1:.3f} | {f1_low:.2f}–{f1_high:.2f} |"
            " {sure:.3f} | {first:.3f} |".format(**row, sure=sure_row["f1"], first=first_row["f1"])
        )


def print_candidate_recall(comparison: LabelComparison, rows: pa.Table) -> None:
    """Print how often a site that meets a criterion has a candidate on the page that its label names."""
    pages = rows.filter(pc.field("url").is_valid()).to_pylist()
    candidate_urls = {
        (page["url"], candidate.criterion)
        for page in pages
        for candidate in parse_candidates(page["candidates"] or "[]")
    } | {(page["url"], name) for page in pages for name in DETECTORS if page[f"{name}_quote"]}
    labels = [cell.label for cell in comparison.cells if cell.is_met]
    share = np.mean([(label.url, label.criterion) in candidate_urls for label in labels])
    print(f"\nthe labelled page of evidence has a candidate in {share:.1%} of {len(labels)} met verdicts")


def print_groups(comparison: LabelComparison, groups: dict[str, str]) -> None:
    print("\n| Group | Labels | Sites | Precision | Recall | F1 |")
    for row in comparison.build_report(groups):
        if row["criterion"] == "macro" and row["f1"] is not None:
            print("| {group} | {labels} | {sites} | {precision:.2f} | {recall:.2f} | {f1:.2f} |".format(**row))


def print_calibration(comparison: LabelComparison, verdicts: Rows) -> None:
    score_of = {(row["site"], row["criterion"]): row["score"] for row in verdicts}
    scores = np.array([score_of[cell.label.site, cell.label.criterion] for cell in comparison.cells])
    is_met, bins = np.array([cell.is_met for cell in comparison.cells]), np.digitize(scores, [0.1, 0.5, 0.9])
    print(f"\ncalibration: Brier score {brier_score_loss(is_met, scores):.3f}\n| Cells | Mean score | Met |")
    for mask in (bins == number for number in np.unique(bins)):
        print(f"| {mask.sum()} | {scores[mask].mean():.2f} | {is_met[mask].mean():.2f} |")


def print_trust(data: Path, sites: Rows) -> None:
    reliable = read_groups(data / "pages/pages.csv", "reliable")
    rows = [row for row in sites if reliable.get(row["site"])]
    truth = np.array([reliable[row["site"]] == "true" for row in rows])
    trust = np.array([row["trust"] or 0 for row in rows])
    print(
        f"\ntrust on {len(rows)} pages: ROC area {roc_auc_score(truth, trust):.2f}, mean "
        f"{trust[truth].mean():.0f} if reliable and {trust[~truth].mean():.0f} if not"
    )


def print_dates(data: Path, model: DetectorModel) -> None:
    with (data / "web/dates.csv").open(encoding="utf-8") as file:
        truth = {row["url"]: row["published"] for row in csv.DictReader(file)}
    pages = [page for batch in read_pages([str(data / "web")]) for page in score_pages(model, batch).to_pylist()]
    finders: dict[str, Callable[[str], object]] = {"honspark": {p["url"]: p["content_date"] for p in pages}.get}
    if find_spec("htmldate"):
        from htmldate import find_date

        bodies = {row["url"]: row["body"] for batch in read_pages([str(data / "web")]) for row in batch.to_pylist()}
        finders["htmldate"] = lambda url: find_date(bodies[url], original_date=True)
    else:
        print("\nhtmldate is not installed, so it is left out.")
    print(f"\ndates of {len(truth)} pages\n| | Gives a date | Right, of those | Right, of all |")
    for name, find in finders.items():
        right = [str(day) == truth[url] for url in truth if (day := find(url))]
        print(f"| {name} | {len(right) / len(truth):.1%} | {np.mean(right):.1%} | {sum(right) / len(truth):.1%} |")


if __name__ == "__main__":
    main()
