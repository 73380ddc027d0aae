"""The mutation operators for Triton source, with a module for each family.

Their names are those of the CUDA operators. An id hashes its operator's name, its site and its new
text, so a released operator must keep those.
"""

from numoracle._triton.operators import (  # noqa: F401 - Each module registers its operators.
    bounds,
    classic,
    constant,
    conversion,
    functions,
    parallel,
    precision,
    stability,
)
from numoracle._triton.operators.change import OPERATORS, Change

__all__ = ["OPERATORS", "Change"]
