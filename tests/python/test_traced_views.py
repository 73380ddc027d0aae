"""Reads and writes through random chains of views give exactly what PyTorch gives."""

import random

import numoracle
import pytest
import torch


def random_view(x, draw, may_overlap):
    for _ in range(draw.randrange(4)):
        if x.dim() == 0:
            break
        axis, other = draw.randrange(x.dim()), draw.randrange(x.dim())
        size, start = x.shape[axis], draw.randrange(x.shape[axis])
        parts = draw.choice([n for n in range(1, size + 1) if size % n == 0])
        part = slice(start, draw.randint(start + 1, size), draw.choice([1, 1, 2, 3]))
        views = [
            x.transpose(axis, other),
            x[(slice(None),) * axis + (part,)],
            x.select(axis, start),
            x.unflatten(axis, (parts, -1)),
            x.flatten() if x.is_contiguous() else x.unsqueeze(axis),
            x.diagonal(0, axis, other) if axis != other else x,
        ]
        if may_overlap:
            views += [
                x.unfold(axis, parts, 2),
                x.unsqueeze(axis).expand(3, *x.unsqueeze(axis).shape),
            ]
        x = draw.choice([view for view in views if view.dim() <= 6])
    return x


@pytest.mark.parametrize("first_seed", range(0, 120, 40))
def test_views_share_their_memory_as_in_pytorch(first_seed):
    for seed in range(first_seed, first_seed + 40):

        def function(x, seed=seed):
            draw = random.Random(seed)
            y = x.permute(draw.sample(range(3), 3)) + 1
            early = random_view(y, draw, may_overlap=True)
            for turn in range(draw.randrange(4)):
                random_view(y, draw, may_overlap=False).mul_(turn + 2)
            return y, early, random_view(x, draw, may_overlap=True)

        x = torch.arange(4 * 6 * 5).reshape(4, 6, 5)
        result = numoracle.check(function, x, actual=function(x), regions_only=True)
        assert result, f"seed {seed}\n{numoracle.trace(function, x)}{result}"
        assert all(output["power"]["median_width"] == 0 for output in result.details["outputs"])
