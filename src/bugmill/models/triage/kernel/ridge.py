"""One-vs-rest kernel ridge regression, with closed-form leave-one-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bugmill.common.arrays import Arrays
from bugmill.models.triage.kernel.similarity import iterate_slices

RowIndexes = NDArray[np.intp]

_QUADRATIC_WEIGHT = 0.15
_KERNEL_BATCH_SIZE = 256


def _apply_kernel(similarities: Tensor) -> Tensor:
    """Return the polynomial kernel s + `_QUADRATIC_WEIGHT` * s ** 2 of the `similarities` s."""
    return similarities.addcmul(similarities, similarities, value=_QUADRATIC_WEIGHT)


@dataclass(frozen=True)
class KernelRidge:
    """A regression for `classes`, whose `dual_weights` have a row for each of the training `rows`."""

    classes: Tensor
    rows: Tensor
    dual_weights: Tensor

    def to_arrays(self, prefix: str) -> Arrays:
        return {
            f"{prefix}.people": self.classes.numpy(),
            f"{prefix}.rows": self.rows.numpy(),
            f"{prefix}.weights": self.dual_weights.numpy(),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        return cls(
            classes=torch.tensor(arrays[f"{prefix}.people"]),
            rows=torch.tensor(arrays[f"{prefix}.rows"]),
            dual_weights=torch.tensor(arrays[f"{prefix}.weights"]),
        )

    @classmethod
    def fit(
        cls,
        gram: Tensor,
        labels: NDArray[np.int32],
        classes: RowIndexes,
        rows: RowIndexes,
        penalty: float,
        leave_one_out_count: int,
    ) -> tuple[Self, Tensor]:
        """Return the regression, and the leave-one-out scores of the last `leave_one_out_count` of `rows`.

        The upper triangle of `gram` holds the similarities among `rows`, and is overwritten. `labels` holds
        the class of every training row.
        """
        for batch in iterate_slices(len(rows), _KERNEL_BATCH_SIZE):
            gram[batch] = _apply_kernel(gram[batch])
        gram.diagonal().add_(penalty)
        # In place: the transpose has LAPACK's column-major layout, and only its lower triangle is read.
        factor = torch.linalg.cholesky(gram.T, out=gram.T)
        targets = torch.from_numpy(labels[rows, None] == classes).to(gram)
        forward_solution = torch.linalg.solve_triangular(factor, targets, upper=False)
        weights = torch.linalg.solve_triangular(factor.T, forward_solution, upper=True).contiguous()
        # Leave-one-out needs the inverse's diagonal, whose trailing block depends only on the factor's.
        tail = slice(len(rows) - leave_one_out_count, None)
        inverse_diagonal = torch.cholesky_inverse(factor[tail, tail]).diagonal()
        leave_one_out_scores = targets[tail] - weights[tail] / inverse_diagonal[:, None]
        return cls(
            torch.from_numpy(classes), torch.from_numpy(rows), weights.cpu()
        ), leave_one_out_scores.cpu()

    def predict(self, similarities: Tensor) -> Tensor:
        """Return scores of shape (reports, `classes`), from the `similarities` to every training row."""
        return _apply_kernel(similarities.index_select(1, self.rows)) @ self.dual_weights


def predict_all_classes(regressors: Sequence[KernelRidge], similarities: Tensor) -> Tensor:
    """Return scores of shape (reports, classes). Each class belongs to exactly one of `regressors`."""
    scores = torch.empty(len(similarities), sum(len(regressor.classes) for regressor in regressors))
    for regressor in regressors:
        scores[:, regressor.classes] = regressor.predict(similarities)
    return scores
