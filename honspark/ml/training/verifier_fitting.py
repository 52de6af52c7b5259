"""Encode the verifier's examples, load the pretrained models, train the verifier and export it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from honspark.checklists import DETECTORS, HEADS
from honspark.errors import HonsparkError
from honspark.ml.datasets.verifier_examples import VerifierExample
from honspark.pipeline.verify.encoding import MAX_TOKEN_COUNT, InputEncoder
from honspark.pipeline.verify.pretrained import (
    EMBEDDINGS_KEY,
    WEIGHTS_FILE,
    load_vocabulary,
    locate_pretrained,
)

TEACHER_NAME = "intfloat/multilingual-e5-large"  # it has the verifier's tokenizer
_EXITS = (2, 4, 7, 12)  # the number of layers up to the end of each block
_OUTPUT_COUNT = len(HEADS) + len(DETECTORS)
_OTHER_HEAD_WEIGHT = 0.5


def encode_examples(examples: Sequence[VerifierExample], encoder: InputEncoder) -> list[np.ndarray]:
    """Return the fields of `distillation.Examples`."""
    token_ids = np.zeros((len(examples), MAX_TOKEN_COUNT), np.int32)
    segments = np.full(token_ids.shape, -1, np.int8)
    weights = np.full((len(examples), _OUTPUT_COUNT), _OTHER_HEAD_WEIGHT, np.float32)
    for index, example in enumerate(examples):
        rows, row_segments = encoder.encode_input(example.quote, example.context)
        token_ids[index, : len(rows)], segments[index, : len(rows)] = rows, row_segments
        weights[index, HEADS.index(example.criterion) :: len(HEADS)] = example.weight
    labels = np.stack([example.labels for example in examples])
    return [token_ids, segments, labels, weights, np.array([example.sampling_rate for example in examples], np.float32)]


def fit_verifier(examples: Sequence[VerifierExample], paths: Sequence[Path], pretrained_directory: str | None) -> None:
    """Train the verifier on `examples`, and write the graphs of its blocks to `paths`."""
    try:
        import torch

        from honspark.ml.training.distillation import Examples, fit_student, fit_teacher
        from honspark.ml.training.network import Network, export_network
    except ImportError as error:
        raise HonsparkError(f"{error}. Install the `training` extra: pip install '.[training]'.") from error
    student_path = locate_pretrained(pretrained_directory) / WEIGHTS_FILE  # so that no download fails after training
    teacher_path = hf_hub_download(TEACHER_NAME, WEIGHTS_FILE)
    torch.manual_seed(0)
    device, vocabulary = "cuda" if torch.cuda.is_available() else "cpu", load_vocabulary(pretrained_directory)
    arrays = encode_examples(examples, InputEncoder(vocabulary))
    encoded = Examples(*(torch.tensor(array, device=device) for array in arrays))
    weights = load_file(teacher_path)
    embeddings = weights[EMBEDDINGS_KEY][vocabulary.model_ids]
    teacher = Network(weights, embeddings, exits=[24], head_count=16, first_position=2, output_count=_OUTPUT_COUNT)
    fit_teacher(teacher.to(device), encoded)
    weights = load_file(student_path)
    embeddings = vocabulary.embeddings * vocabulary.scales
    student = Network(weights, embeddings, exits=_EXITS, head_count=12, first_position=0, output_count=_OUTPUT_COUNT)
    fit_student(student.to(device), teacher, encoded)
    export_network(student, paths)
