"""Fit the default model: `python -m honspark.ml.training DATA CORPUS OUT [--verifier]`."""

import argparse
import sys
from pathlib import Path

from honspark.errors import HonsparkError
from honspark.ml.datasets.training_dataset import load_training_dataset
from honspark.ml.datasets.verifier_examples import build_examples
from honspark.ml.training.fitting import fit_model
from honspark.ml.training.verifier_fitting import fit_verifier
from honspark.pipeline.score.lexicon import load_lexicon
from honspark.pipeline.score.model import VERIFIER_GRAPH_PATHS, save_model
from honspark.settings import load_settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m honspark.ml.training", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with sites/, more-sites/, pages/, web/ and policies/")
    parser.add_argument("corpus", type=Path, help="the project's corpus directory")
    parser.add_argument("out", type=Path, help="the model file to write")
    parser.add_argument("--verifier", action="store_true", help="also train the verifier, and replace the package's")
    arguments = parser.parse_args()
    try:
        dataset = load_training_dataset(arguments.data, arguments.corpus, with_held_out=True)
        result = fit_model(dataset, load_lexicon())
        if arguments.verifier:
            examples = build_examples(dataset, result.batch_features, result.scored)
            fit_verifier(examples, VERIFIER_GRAPH_PATHS, load_settings().pretrained_directory)
        save_model(result.model, arguments.out)
    except (HonsparkError, OSError) as error:
        sys.exit(f"Cannot fit the model: {error}")
    print(f"Wrote {arguments.out}, version {result.model.version}.")


if __name__ == "__main__":
    main()
