"""The roundings inside PyTorch's own 16-bit operators, which no trace shows.

Each is a site like any other. tests/python/test_hidden_roundings.py holds the table true: on each
device that a row names, eager's output conforms with that row and fails without it.
"""

from typing import NamedTuple


class HiddenRounding(NamedTuple):
    devices: tuple[str, ...]
    what: str


_CPU, _CUDA, _BOTH = ("cpu",), ("cuda",), ("cpu", "cuda")

HIDDEN_ROUNDINGS = {
    "added_number": HiddenRounding(_CPU, "the number in `x + 0.1`"),
    "compared_number": HiddenRounding(_BOTH, "the number in `x > 0.1`"),
    "promoted_operand": HiddenRounding(_BOTH, "an operand of a wider type than the result"),
    "exponent": HiddenRounding(_BOTH, "the number in `x ** 1.7`"),
    "remainder": HiddenRounding(_BOTH, "the number in `x % 0.3`"),
    "square_in_power": HiddenRounding(_BOTH, "`x * x`, in `x ** 3` and `x ** -2`"),
    "rsqrt": HiddenRounding(_CPU, "the square root in `rsqrt` of a short tensor"),
    "convolution": HiddenRounding(_CUDA, "a convolution, before its bias is added"),
    "logsumexp": HiddenRounding(_BOTH, "each step of `logsumexp`"),
    "log_softmax": HiddenRounding(_CPU, "the sum in `log_softmax`, and its logarithm"),
    "group_norm": HiddenRounding(_CUDA, "`eps` and the statistics of `group_norm`"),
    "batch_norm": HiddenRounding(_CPU, "each of the statistics of `batch_norm`"),
    "loss_steps": HiddenRounding(_BOTH, "each step of the squared, Huber and logistic losses"),
    "xlogy": HiddenRounding(_CPU, "the logarithm in `xlogy`"),
    "sigmoid_backward": HiddenRounding(_CUDA, "each step of the gradient of `sigmoid`"),
    "tanh_backward": HiddenRounding(_CUDA, "each step of the gradient of `tanh`"),
    "softmax_backward": HiddenRounding(_CUDA, "`dy * y`, in the gradient of `softmax`"),
}


def is_site(name: str, device: str) -> bool:
    """Kernels are written for GPUs, so CUDA's roundings count wherever the trace was made."""
    return bool({"cuda", device}.intersection(HIDDEN_ROUNDINGS[name].devices))
