"""Maximum-likelihood fits of the tracker's models. They need the `perception` extra, for torch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    logsigmoid,
    softplus,
)
from tracker_examples import TrackExample

from xiao_hei_vln.perception.mapping.tracking.cues import Existence, Naming
from xiao_hei_vln.perception.mapping.tracking.sensor_model import Record

# By detector: precise; a local model; noisy afresh in each view; with lasting mistakes.
KINDS = {"none": 0, "vision-model": 0, "owl-vit": 1, "field": 2, "robot": 3}
KIND_WEIGHT = 0.1  # of telling from the record which detector it is
PENALTY = 2e-4  # on each weight
KIND_PENALTY = 2e-3  # on how far one kind's weights are from the mean of all
# More evidence for a thing must never count against it, whatever else it goes with in the data.
RISING = {"hits", "parallax", "score", "relief", "quality", "share", "near_share", "votes"}
RISING |= {"score_trend", "usual_size", "odd_size", "resembles"}
FALLING = {"misses", "miss_rate", "lone", "flush", "unranged", "misfit", "duplicate", "shadowed"}
FALLING |= {"score_deficit", "unsupported", "range_error", "apart", "touching", "nested"}
# Short tours say little of what many looks are worth, so these keep some weight in any case.
LEAST = {"hits": 0.6, "votes": 0.35, "duplicate": 1.0}


def balanced(sources: Sequence[str]) -> torch.Tensor:
    """Weights by which each detector counts alike, however many examples it gave."""
    counts = Counter(sources)
    return torch.tensor([1 / (counts[source] * len(counts)) for source in sources])


def minimise(loss: Callable[[], torch.Tensor], *parameters: torch.Tensor) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=250, line_search_fn="strong_wolfe")

    def closure() -> torch.Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(closure)


def fit_logistic(
    cues: Sequence[Sequence[float]],
    truth: Sequence[bool],
    sources: Sequence[str],
    names: Sequence[str],
) -> np.ndarray:
    x, y, share = _tensor(cues), _tensor(truth), balanced(sources)
    free = torch.zeros(len(names), 1, requires_grad=True)

    def loss() -> torch.Tensor:
        weights = _signed(free, names)[:, 0]
        error = binary_cross_entropy_with_logits(x @ weights, y, share, reduction="sum")
        return error + PENALTY / 10 * weights @ weights

    minimise(loss, free)
    return _signed(free, names)[:, 0].detach().numpy()


class BeliefProblem:
    """Track examples as tensors, for the three matrices that `belief.weigh` uses."""

    def __init__(self, examples: Sequence[TrackExample], sources: Sequence[str]) -> None:
        self.share = balanced(sources)
        self.kind = torch.tensor([KINDS[source.removesuffix("-driven")] for source in sources])
        self.record = _tensor([each.record for each in examples])
        self.existence = _tensor([each.cues.existence for each in examples])
        self.exists = _tensor([each.exists for each in examples])
        self.naming = _tensor(np.vstack([each.cues.naming for each in examples]))
        self.right = _tensor(np.concatenate([each.right[:-1] for each in examples]))
        self.unasked = _tensor([each.right[-1] for each in examples])
        sizes = torch.tensor([len(each.cues.labels) for each in examples])
        self.owner = torch.repeat_interleave(sizes)

    def losses(
        self, kind: torch.Tensor, existence: torch.Tensor, naming: torch.Tensor
    ) -> torch.Tensor:
        """Mostly that of what matters: it is such a thing, or it is nothing that was asked for."""
        kinds = torch.softmax(self.record @ kind, dim=1)
        log_odds = (self.existence @ existence * kinds).sum(dim=1)
        odds = (self.naming @ naming * kinds[self.owner]).sum(dim=1).clamp(max=30).exp()
        total, right = (
            torch.zeros(len(kinds)).index_add(0, self.owner, part)
            for part in (odds, odds * self.right)
        )
        exists = log_odds.sigmoid() / (1 + total)
        joint = exists * right * self.exists + (1 - exists * total) * self.unasked
        # Alone, that would not say which of the two models a false object is the business of.
        apart = logsigmoid(log_odds * (2 * self.exists - 1))
        return -(joint.clamp(min=1e-6).log() + 0.3 * apart)

    def fit(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kinds = len(set(KINDS.values()))
        kind, *free = (
            torch.zeros(len(cues._fields), kinds, requires_grad=True)
            for cues in (Record, Existence, Naming)
        )
        # The record is centred while fitting, which makes the problem better conditioned.
        middle = torch.cat([torch.zeros(1), self.record.mean(dim=0)[1:]])

        def weights() -> tuple[torch.Tensor, ...]:
            shifted = torch.cat([kind[:1] - middle @ kind, kind[1:]])
            return shifted, _signed(free[0], Existence._fields), _signed(free[1], Naming._fields)

        def loss() -> torch.Tensor:
            fitted = weights()
            both = torch.cat(fitted[1:])
            spread = (both - both.mean(dim=1, keepdim=True)).square().mean(dim=1).sum()
            size = both.square().mean(dim=1).sum() + kind.square().sum()
            mistaken = cross_entropy(self.record @ fitted[0], self.kind, reduction="none")
            error = self.share @ (self.losses(*fitted) + KIND_WEIGHT * mistaken)
            return error + PENALTY * size + KIND_PENALTY * spread

        minimise(loss, kind, *free)
        first, second, third = (each.detach().numpy() for each in weights())
        return first, second, third


def _signed(free: torch.Tensor, names: Sequence[str]) -> torch.Tensor:
    sign = torch.tensor([(name in RISING) - (name in FALLING) for name in names])[:, None]
    least = torch.tensor([LEAST.get(name, 0.0) for name in names])[:, None]
    return torch.where(sign == 0, free, sign * (least + softplus(free, beta=4)))


def _tensor(rows: object) -> torch.Tensor:
    return torch.tensor(np.array(rows)).float()
