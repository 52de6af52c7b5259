"""Fine-tune a large teacher on the labelled examples, and train the verifier to imitate it on many more inputs."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from honspark.ml.training.augmentation import augment_inputs, find_synonyms
from honspark.ml.training.network import PADDING, Network

logger = logging.getLogger(__name__)

_WARMUP_SHARE = 0.06  # of the steps
_CLASSIFIER_LEARNING_RATE = 5e-4
_EARLY_EXIT_WEIGHT = 0.3
_LOGIT_LOSS_WEIGHT = 0.02  # the logits of a clear negative still say what it resembles
_LENGTH_JITTER, _LENGTH_MULTIPLE = 24, 16  # tokens
_PREDICTION_BATCH_SIZE = 1024
_AUGMENTATION_CHUNK_SIZE = 50_000


class Examples(NamedTuple):
    """One row for each example. `segments` is `PADDING` after the last token, and `labels` is -1 where unknown."""

    token_ids: Tensor
    segments: Tensor
    labels: Tensor
    weights: Tensor  # of each label in the loss
    sampling_rates: Tensor  # the relative frequency of the example in training


class Schedule(NamedTuple):
    sample_count: int
    batch_size: int
    learning_rate: float


TEACHER_SCHEDULE = Schedule(130_000, 64, 2.5e-5)
STUDENT_SCHEDULE = Schedule(2_000_000, 256, 2.5e-4)
AUGMENTED_COUNT = 600_000


def fit_teacher(teacher: Network, examples: Examples, schedule: Schedule = TEACHER_SCHEDULE) -> None:
    """Fine-tune `teacher` on the known labels of `examples`."""
    weights = examples.weights * (examples.labels >= 0)

    def compute_loss(logits: Tensor, rows: Tensor) -> Tensor:
        labels = examples.labels[rows].clamp(min=0)
        return binary_cross_entropy_with_logits(logits, labels, weights[rows], reduction="sum")

    rates = examples.sampling_rates * weights.any(1)
    _train_network(teacher, examples.token_ids, examples.segments, rates, compute_loss, schedule)


def fit_student(
    student: Network,
    teacher: Network,
    examples: Examples,
    schedule: Schedule = STUDENT_SCHEDULE,
    augmented_count: int = AUGMENTED_COUNT,
) -> None:
    """Train `student` on the logits of `teacher` for `examples` and for `augmented_count` inputs derived from them."""
    synonyms = find_synonyms(student.embeddings)
    chunks = _sample_rows(examples.sampling_rates, augmented_count).split(_AUGMENTATION_CHUNK_SIZE)
    inputs = [examples[:2], *(augment_inputs(*examples[:2], rows, synonyms) for rows in chunks)]
    token_ids, segments = map(torch.cat, zip(*inputs, strict=True))
    teacher_logits = predict_logits(teacher, token_ids, segments)[-1]
    targets = teacher_logits.sigmoid()
    original_targets = targets[: len(examples.labels)]
    original_targets.lerp_(examples.labels, (examples.labels >= 0) / 2)

    def compute_loss(logits: Tensor, rows: Tensor) -> Tensor:
        logit_loss = smooth_l1_loss(logits, teacher_logits[rows], reduction="sum")
        return (
            binary_cross_entropy_with_logits(logits, targets[rows], reduction="sum") + _LOGIT_LOSS_WEIGHT * logit_loss
        )

    augmented_rates = (2 * examples.sampling_rates.sum() / augmented_count).expand(len(targets) - len(original_targets))
    rates = torch.cat([examples.sampling_rates, augmented_rates])
    _train_network(student, token_ids, segments, rates, compute_loss, schedule)


@torch.no_grad()
def predict_logits(network: Network, token_ids: Tensor, segments: Tensor) -> Tensor:
    """Return logits of the shape (exits, inputs, outputs)."""
    order = _count_tokens(segments).argsort()
    batches = _split_batches(order, segments, _PREDICTION_BATCH_SIZE)
    logits = [_run_network(network.eval(), token_ids, segments, rows, width) for rows, width in batches]
    return torch.cat(logits, 1)[:, order.argsort()]


def _train_network(
    network: Network,
    token_ids: Tensor,
    segments: Tensor,
    rates: Tensor,
    compute_loss: Callable[[Tensor, Tensor], Tensor],
    schedule: Schedule,
) -> None:
    """Minimize `compute_loss(logits, rows)` at each exit, on rows that are sampled in proportion to `rates`."""
    sample = _sample_rows(rates, schedule.sample_count)
    lengths = _count_tokens(segments)[sample] + _LENGTH_JITTER * torch.rand(len(sample), device=sample.device)
    batches = _split_batches(sample[lengths.argsort()], segments, schedule.batch_size)
    parameters = dict(network.named_parameters())
    added = [parameters.pop(name) for name in list(parameters) if "classifier" in name or "segments" in name]
    groups = [{"params": list(parameters.values())}, {"params": added, "lr": _CLASSIFIER_LEARNING_RATE}]
    optimizer = torch.optim.AdamW(groups, schedule.learning_rate, betas=(0.9, 0.98), fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / len(batches) / _WARMUP_SHARE, 1 - step / len(batches))
    )
    network.train()
    for step, index in enumerate(torch.randperm(len(batches)).tolist()):
        rows, width = batches[index]
        *early_losses, loss = (
            compute_loss(logits, rows) for logits in _run_network(network, token_ids, segments, rows, width)
        )
        ((loss + _EARLY_EXIT_WEIGHT * sum(early_losses)) / schedule.batch_size).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
        if step % 500 == 0:
            logger.info("Step %d of %d has a loss of %.3f", step, len(batches), loss.item() / len(rows))


def _run_network(network: Network, token_ids: Tensor, segments: Tensor, rows: Tensor, width: int) -> Tensor:
    with torch.autocast(rows.device.type, torch.bfloat16, enabled=rows.is_cuda):
        return network(token_ids[rows, :width], segments[rows, :width].long())


def _sample_rows(rates: Tensor, count: int) -> Tensor:
    """Return `count` rows, each as nearly as possible in proportion to its entry of `rates`."""
    bounds = rates.double().cumsum(0)
    return torch.searchsorted(bounds, (torch.arange(count, device=rates.device).double() + 0.5) * bounds[-1] / count)


def _count_tokens(segments: Tensor) -> Tensor:
    return (segments != PADDING).sum(1)


def _split_batches(rows: Tensor, segments: Tensor, batch_size: int) -> Sequence[tuple[Tensor, int]]:
    """Return batches of `rows`, each with the number of columns that holds its longest input."""
    lengths = _count_tokens(segments)[rows].cpu().split(batch_size)
    widths = [-(-int(part.max()) // _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE for part in lengths]
    return list(zip(rows.split(batch_size), widths, strict=True))
