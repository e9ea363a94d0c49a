"""Matrix products with one right answer, which the host works out without multiplying floats."""

from dataclasses import dataclass
from typing import Callable, Dict, Iterator, List, Tuple

import torch
from torch import Tensor
from torch.nn import functional

from ..measurements import EXACT_INTEGER_LIMIT, ExactProduct
from .device import DTYPES, Cpu

MANTISSA_BITS = {"fp32": 10, "fp16": 10, "bf16": 7}
# Integer operands repeat this many different rows and columns, in random order and sign, so
# the host's work grows with the size of the answer and not with the card's work.
DISTINCT = 48
REPEATS_IN_A_ROUND = 2

# Each reaches another entry point of cuBLAS or cuDNN, or another memory layout.
OPERATIONS: Dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "matmul": torch.matmul,
    "matmul of a transpose": lambda left, right: torch.matmul(left.t().contiguous().t(), right),
    "linear": lambda left, right: functional.linear(left, right.t().contiguous(), right.new_zeros(len(left))),
    "batched matmul": lambda left, right: torch.bmm(left.view(2, -1, len(left)), right.expand(2, -1, -1)).flatten(0, 1),
    # One tap makes it a plain product, with nothing for an FFT or Winograd algorithm to gain.
    "convolution": lambda left, right: functional.conv1d(right[None], left[:, :, None])[0],
}


@dataclass(frozen=True)
class Problem:
    operands: str
    left: Tensor
    right: Tensor
    answer: Tensor


def measure_exactness(device: Cpu, precisions: List[str], size: int, rounds: int, seed: int) -> List[ExactProduct]:
    random = torch.Generator().manual_seed(seed)
    return [
        product
        for precision in precisions
        for problem in problems(precision, size, random)
        for product in _multiply(device, precision, problem, rounds * REPEATS_IN_A_ROUND)
    ]


def problems(precision: str, size: int, random: torch.Generator) -> Iterator[Problem]:
    yield _integers(precision, size, random)
    yield from _permutations(precision, size, random)


def _signs(shape: Tuple[int, ...], random: torch.Generator) -> Tensor:
    return torch.randint(2, shape, generator=random, dtype=torch.int16) * 2 - 1


def _integers(precision: str, size: int, random: torch.Generator) -> Problem:
    limit = EXACT_INTEGER_LIMIT[precision]
    terms = min(size, limit // 2)
    largest = limit // terms
    used = torch.rand(DISTINCT, size, generator=random).argsort(dim=1) < terms
    rows = _signs((DISTINCT, size), random) * used
    columns = torch.randint(-largest, largest + 1, (DISTINCT, size), generator=random, dtype=torch.int16)
    # One pair sums to the limit itself, so that the top bits are used too.
    rows[0], columns[0] = rows[0].abs(), largest

    products = rows[:, None, :] * columns[None, :, :]
    # cuBLAS splits and reorders sums: only the sum of magnitudes bounds every partial sum.
    if int(products.abs().sum(dim=2).max()) > limit:
        raise AssertionError(f"a partial sum could pass {limit}, where {precision} stops being exact")

    row_of, column_of = (torch.randperm(size, generator=random) % DISTINCT for _ in range(2))
    row_signs, column_signs = _signs((size, 1), random), _signs((1, size), random)
    left = rows[row_of] * row_signs
    right = columns.t()[:, column_of] * column_signs
    answer = products.sum(dim=2).to(torch.int16)[:, column_of][row_of] * row_signs * column_signs
    return Problem("integers", *(part.to(DTYPES[precision]).contiguous() for part in (left, right, answer)))


def _permutations(precision: str, size: int, random: torch.Generator) -> Iterator[Problem]:
    # An FP32 built bit by bit: either sign, 2**-4 to 2**4, and every mantissa bit of the format.
    bits = MANTISSA_BITS[precision]
    patterns = torch.randint(123 << bits, 131 << bits, (size, size), generator=random, dtype=torch.int32)
    dtype = DTYPES[precision]
    values = ((patterns << (23 - bits)).view(torch.float32) * _signs((size, size), random)).to(dtype)

    order, signs = torch.randperm(size, generator=random), _signs((size,), random).to(dtype)
    permutation = torch.zeros(size, size, dtype=dtype)
    permutation[torch.arange(size), order] = signs
    answer = values[order] * signs[:, None]
    yield Problem("a signed permutation times full mantissas", permutation, values, answer)
    transposed = (part.t().contiguous() for part in (values, permutation, answer))
    yield Problem("full mantissas times a signed permutation", *transposed)


def _multiply(device: Cpu, precision: str, problem: Problem, repeats: int) -> Iterator[ExactProduct]:
    left, right, answer = problem.left.to(device.type), problem.right.to(device.type), problem.answer
    for name, operation in OPERATIONS.items():
        if (name, precision) == ("convolution", "fp32"):
            continue  # with no Tensor Cores to prefer, cuDNN might still choose an FFT, which rounds
        wrong, first_wrong = 0, None
        for _ in range(repeats):
            product = operation(left, right).cpu().to(answer.dtype)
            # Comparing eight bytes at a time is quick; the slow way lets -0 equal 0.
            if torch.equal(product.contiguous().view(torch.int64), answer.view(torch.int64)):
                continue
            differs = product != answer
            wrong += int(differs.count_nonzero())
            if wrong and not first_wrong:
                row, column = divmod(int(differs.flatten().byte().argmax()), len(answer))
                first_wrong = f"[{row}, {column}] is {float(product[row, column])}, not {float(answer[row, column])}"
        yield ExactProduct(precision, problem.operands, name, repeats * answer.numel(), wrong, first_wrong)
