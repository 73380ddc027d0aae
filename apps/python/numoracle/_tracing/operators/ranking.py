"""Operators that find the largest elements, and their places."""

from numoracle._tracing import shapes
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Domain, Term, call_form, computed, pick, picked


def place_of_extreme(name: str, x: Term, dim: int | None) -> Term:
    x, axis = (shapes.flatten(x), 0) if dim is None or not x.rank else (x, dim % x.rank)
    shape = shapes.kept_shape(x.shape, [axis])
    return computed(call_form(name, 1, axis=axis), [x], shape, Domain.INTEGER)


@rule("argmax", "argmin")
def _argmax(call: Call, x: Term, dim: int | None = None, keepdim: bool = False) -> Term:
    return place_of_extreme(call.name, x, dim)


@rule("max", "min")
def _max(call: Call, x: Term, dim: Term | int | None = None, keepdim: bool = False) -> list[Term]:
    if isinstance(dim, Term):
        return [pick(call.name + "imum", x, dim)]
    return [reduced(call, "a" + call.name, x, dim), place_of_extreme("arg" + call.name, x, dim)]


@rule("topk")
def _topk(
    call: Call, x: Term, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Term]:
    """The values follow the places, so that they agree with the kernel's choice among ties."""
    axis = dim % x.rank
    form = call_form("topk_places", 1, k, axis, sorted)
    places = computed(form, [x if largest else -x], call.shape, Domain.INTEGER)
    return [shapes.gather(x, places, axis), places]


@rule("sort")
def _sort(
    call: Call, x: Term, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Term]:
    options = {"axis": dim, "descending": descending or None}
    places = computed(call_form("argsort", 1, **options), [x], x.shape, Domain.INTEGER)
    return [picked(call_form("sort", 1, **options), [x], x.shape), places]


@rule("kthvalue")
def _kth_value(call: Call, x: Term, k: int, dim: int = -1, keepdim: bool = False) -> list[Term]:
    return [shapes.narrow(ranked, dim, k - 1, k) for ranked in _sort(call, x, dim)]


@rule("median")
def _median(call: Call, x: Term, dim: int | None = None, keepdim: bool = False) -> list[Term]:
    x, dim = (shapes.flatten(x), 0) if dim is None else (x, dim)
    return _kth_value(call, x, (x.shape[dim] + 1) // 2, dim)
