"""A small transformer with a convolution, and a task that it learns in a few dozen steps."""

from typing import List, Optional, Tuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..sizes import Shape

Batch = Tuple[Tensor, Tensor]


class Attention(nn.Module):
    """A module of its own, so that a hook sees what the fused kernel returns."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value, is_causal=True)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.attention_norm = nn.LayerNorm(shape.width)
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)
        self.attention = Attention()
        self.projection = nn.Linear(shape.width, shape.width)
        self.feed_forward_norm = nn.LayerNorm(shape.width)
        self.up = nn.Linear(shape.width, 4 * shape.width)
        self.down = nn.Linear(4 * shape.width, shape.width)

    def forward(self, hidden: Tensor) -> Tensor:
        batch, sequence, width = hidden.shape
        packed = self.query_key_value(self.attention_norm(hidden))
        query, key, value = packed.view(batch, sequence, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = self.attention(query, key, value).transpose(1, 2).reshape(batch, sequence, width)
        hidden = hidden + self.projection(attended)
        return hidden + self.down(functional.gelu(self.up(self.feed_forward_norm(hidden))))


class Transformer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        self.convolution = nn.Conv1d(shape.width, shape.width, kernel_size=3, padding=1)
        self.blocks = nn.Sequential(*(Block(shape) for _ in range(shape.layers)))
        self.norm = nn.LayerNorm(shape.width)
        self.head = nn.Linear(shape.width, shape.vocabulary)

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        hidden = self.embedding(tokens)
        hidden = hidden + self.convolution(hidden.transpose(1, 2)).transpose(1, 2)
        logits = self.head(self.norm(self.blocks(hidden)))
        return functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten())


def new_model(shape: Shape, seed: int, device: str) -> Transformer:
    torch.manual_seed(seed)
    with torch.device(device):
        return Transformer(shape)


def operation_of(module: nn.Module) -> Optional[str]:
    """The kind of work that autocast must run in 16 bits, if this module does any."""
    return {nn.Linear: "matmul", nn.Conv1d: "convolution", Attention: "attention"}.get(type(module))


def make_batches(shape: Shape, count: int, seed: int) -> List[Batch]:
    """Each target is a fixed substitute for the token before it, so it takes context to learn."""
    random = torch.Generator().manual_seed(seed)
    substitute = torch.randperm(shape.vocabulary, generator=random)
    tokens = torch.randint(shape.vocabulary, (count, shape.batch, shape.sequence + 1), generator=random)
    return [(rows[:, 1:].contiguous(), substitute[rows[:, :-1]]) for rows in tokens]
