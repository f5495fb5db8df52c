"""A small network that maps each class's features to a logit, trained by sampled softmax."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, silu

from bugmill.common.arrays import Arrays
from bugmill.models.triage.kernel.class_profiles import FEATURE_COUNT

_TOP_CANDIDATE_COUNT = 24
_SAMPLED_CANDIDATE_COUNT = 24
_TOP_PRIORITY = 2
_LABEL_PRIORITY = 3
"""Both exceed the random priorities, which are below 1."""

_HIDDEN_SIZE = 32
_STEP_COUNT = 400
_BATCH_SIZE = 128
_LEARNING_RATE = 0.03
_PRIOR_PRECISION = 7.0
_MIN_FEATURE_SCALE = 0.01


def sample_candidates(features: Tensor, labels: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return the `features` of each report's candidate classes, and the log of their importance weights.

    The candidates are the true class, then those with the best ridge scores, then a sample of the others.
    """
    class_count = features.shape[1]
    priorities = torch.rand(features.shape[:2], generator=generator)
    top_classes = features[..., 0].topk(min(_TOP_CANDIDATE_COUNT, class_count)).indices
    priorities.scatter_(1, top_classes, _TOP_PRIORITY)
    priorities.scatter_(1, labels[:, None], _LABEL_PRIORITY)
    candidate_count = min(_TOP_CANDIDATE_COUNT + _SAMPLED_CANDIDATE_COUNT, class_count)
    candidate_priorities, candidates = priorities.topk(candidate_count)
    is_sampled = candidate_priorities < _TOP_PRIORITY
    weights = (priorities < _TOP_PRIORITY).sum(1, keepdim=True) / is_sampled.sum(1, keepdim=True)
    return features.take_along_dim(candidates[..., None], 1), torch.where(is_sampled, weights.log(), 0)


@dataclass(frozen=True)
class ResidualReranker:
    """Adds a linear term and a one-layer MLP to the first feature.

    All classes share the weights, so few reports suffice to fit them.
    """

    feature_means: Tensor
    feature_scales: Tensor
    linear_weights: Tensor
    hidden_weights: Tensor
    hidden_biases: Tensor
    output_weights: Tensor

    def to_arrays(self, prefix: str) -> Arrays:
        return {
            f"{prefix}.centre": self.feature_means.numpy(),
            f"{prefix}.scale": self.feature_scales.numpy(),
            f"{prefix}.direct": self.linear_weights.numpy(),
            f"{prefix}.inner": self.hidden_weights.numpy(),
            f"{prefix}.biases": self.hidden_biases.numpy(),
            f"{prefix}.outer": self.output_weights.numpy(),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        return cls(
            feature_means=torch.tensor(arrays[f"{prefix}.centre"]),
            feature_scales=torch.tensor(arrays[f"{prefix}.scale"]),
            linear_weights=torch.tensor(arrays[f"{prefix}.direct"]),
            hidden_weights=torch.tensor(arrays[f"{prefix}.inner"]),
            hidden_biases=torch.tensor(arrays[f"{prefix}.biases"]),
            output_weights=torch.tensor(arrays[f"{prefix}.outer"]),
        )

    @classmethod
    def fit(cls, features: Tensor, log_weights: Tensor, generator: torch.Generator) -> Self:
        """Fit on the output of `sample_candidates`. Without reports, the residual is zero."""
        parameters = [
            torch.zeros(FEATURE_COUNT),
            torch.randn(FEATURE_COUNT, _HIDDEN_SIZE, generator=generator) / FEATURE_COUNT,
            torch.randn(_HIDDEN_SIZE, generator=generator) / FEATURE_COUNT**0.5,
            torch.zeros(_HIDDEN_SIZE),
        ]
        if not len(features):
            return cls(torch.zeros(FEATURE_COUNT), torch.ones(FEATURE_COUNT), *parameters)
        means, scales = features.mean((0, 1)), features.std((0, 1)) + _MIN_FEATURE_SCALE
        reranker = cls(means, scales, *(parameter.requires_grad_() for parameter in parameters))
        optimizer = torch.optim.Adam(parameters, weight_decay=_PRIOR_PRECISION / len(features), fused=True)
        targets = torch.zeros(_BATCH_SIZE, dtype=torch.int64)  # The true class is the first candidate.
        for step in range(_STEP_COUNT):
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / _STEP_COUNT)
            batch = torch.randint(len(features), (_BATCH_SIZE,), generator=generator)
            optimizer.zero_grad()
            torch.autograd.backward(cross_entropy(reranker(features[batch]) + log_weights[batch], targets))
            optimizer.step()
        return cls(means, scales, *(parameter.detach() for parameter in parameters))

    def __call__(self, features: Tensor) -> Tensor:
        """Return a logit for each vector along the last axis of `features`."""
        standardized = (features - self.feature_means) / self.feature_scales
        hidden = silu(standardized @ self.hidden_weights + self.hidden_biases)
        return features[..., 0] + standardized @ self.linear_weights + hidden @ self.output_weights
