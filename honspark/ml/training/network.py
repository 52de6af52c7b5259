"""The transformer of the verifier and of its teacher in PyTorch, and its export to ONNX."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

PADDING = -1  # the segment after an input's last token
_SEGMENT_COUNT = 6
_DROPOUT = 0.1

type Weights = Mapping[str, np.ndarray]  # of a pretrained BERT or XLM-RoBERTa model, by their names in its file


def _load_module[Module: nn.Module](module: Module, weights: Weights, *names: str) -> Module:
    """Return `module` with the weight and the bias of the modules `names`, concatenated."""
    state = {key: np.concatenate([weights[f"{name}.{key}"] for name in names]) for key in ("weight", "bias")}
    module.load_state_dict({key: torch.tensor(array) for key, array in state.items()})
    return module


class _Layer(nn.Module):
    def __init__(self, weights: Weights, index: int, head_count: int) -> None:
        super().__init__()
        prefix = f"encoder.layer.{index}"
        inner_size, size = weights[f"{prefix}.intermediate.dense.weight"].shape
        projections = (f"{prefix}.attention.self.{name}" for name in ("query", "key", "value"))
        self.head_count = head_count
        self.projection = _load_module(nn.Linear(size, 3 * size), weights, *projections)
        self.attention_output = _load_module(nn.Linear(size, size), weights, f"{prefix}.attention.output.dense")
        self.attention_norm = _load_module(nn.LayerNorm(size), weights, f"{prefix}.attention.output.LayerNorm")
        self.intermediate = _load_module(nn.Linear(size, inner_size), weights, f"{prefix}.intermediate.dense")
        self.output = _load_module(nn.Linear(inner_size, size), weights, f"{prefix}.output.dense")
        self.output_norm = _load_module(nn.LayerNorm(size), weights, f"{prefix}.output.LayerNorm")
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        projected = self.projection(states).unflatten(-1, (3 * self.head_count, -1)).transpose(1, 2)
        attended = functional.scaled_dot_product_attention(*projected.chunk(3, 1), mask).transpose(1, 2).flatten(2)
        states = self.attention_norm(states + self.dropout(self.attention_output(attended)))
        return self.output_norm(states + self.dropout(self.output(functional.gelu(self.intermediate(states)))))


class _InputEmbedding(nn.Module):
    """Adds the position and the segment to word embeddings."""

    def __init__(self, weights: Weights, first_position: int) -> None:
        super().__init__()
        positions = weights["embeddings.position_embeddings.weight"][first_position:]
        self.positions = nn.Parameter(torch.tensor(positions + weights["embeddings.token_type_embeddings.weight"][0]))
        self.segments = nn.Embedding.from_pretrained(torch.zeros(_SEGMENT_COUNT, positions.shape[1]), freeze=False)
        self.norm = _load_module(nn.LayerNorm(positions.shape[1]), weights, "embeddings.LayerNorm")

    def forward(self, embeddings: Tensor, segments: Tensor) -> Tensor:
        return self.norm(embeddings + self.positions[: segments.shape[1]] + self.segments(segments.clamp(min=0)))


class _Block(nn.Module):
    """Consecutive layers, and a classifier on the mean state of the quote's tokens (segment 0)."""

    def __init__(self, embedding: _InputEmbedding | None, layers: Sequence[_Layer], output_count: int) -> None:
        super().__init__()
        self.embedding, self.layers = embedding, nn.ModuleList(layers)
        self.classifier = nn.Linear(layers[0].output.out_features, output_count)
        nn.init.constant_(self.classifier.bias, -2)

    def forward(self, states: Tensor, segments: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if self.embedding:
            states = self.embedding(states, segments)
        for layer in self.layers:
            states = layer(states, mask)
        pooling = (segments == 0).to(states.dtype).unsqueeze(-1)
        return states, self.classifier((states * pooling).sum(1) / pooling.sum(1))


class Network(nn.Module):
    """A pretrained encoder with fixed `embeddings`, and a classifier after each of the layer counts `exits`."""

    def __init__(
        self,
        weights: Weights,
        embeddings: np.ndarray,
        *,
        exits: Sequence[int],
        head_count: int,
        first_position: int,
        output_count: int,
    ) -> None:
        super().__init__()
        self.register_buffer("embeddings", torch.tensor(embeddings), persistent=False)
        self.blocks = nn.ModuleList(
            _Block(
                None if start else _InputEmbedding(weights, first_position),
                [_Layer(weights, index, head_count) for index in range(start, end)],
                output_count,
            )
            for start, end in pairwise([0, *exits])
        )

    def forward(self, token_ids: Tensor, segments: Tensor) -> Tensor:
        """Return logits of the shape (exits, inputs, outputs)."""
        states, mask, logits = self.embeddings[token_ids], (segments != PADDING)[:, None, None, :], []
        for block in self.blocks:
            states, block_logits = block(states, segments, mask)
            logits.append(block_logits)
        return torch.stack(logits).float()


def export_network(network: Network, paths: Sequence[Path]) -> None:
    """Write each block of `network` to its entry of `paths`, as an ONNX graph with 8-bit weights for one input."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    token_count = torch.export.Dim("token_count", max=256)
    for block, path in zip(network.cpu().eval().blocks, paths, strict=True):
        program = torch.onnx.export(
            block,
            (torch.zeros(1, 16, block.classifier.in_features), torch.zeros(1, 16, dtype=torch.long)),
            input_names=["states", "segments"],
            output_names=["next_states", "logits"],
            dynamic_shapes=({1: token_count}, {1: token_count}),
            verbose=False,
        )
        graph = program.model_proto
        del graph.graph.value_info[:]  # the quantizer infers the shapes again
        for node in graph.graph.node:
            del node.metadata_props[:]  # stack traces, with the paths of the machine
        # Signed 8-bit weights saturate on AVX2 and not on VNNI, so the result would depend on the processor.
        quantize_dynamic(graph, path, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
