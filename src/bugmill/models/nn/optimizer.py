"""Adam, fused for dense parameters and row-wise for embedding tables, of which a batch uses few rows."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam

_BETA1 = 0.9
_BETA2 = 0.999
_EPSILON = 1e-8


class Adam:
    """`torch.optim.AdamW`, except where a gradient is sparse and `row_wise` is set.

    A row-wise step updates only the rows in the gradient, has no momentum or weight decay, and keeps one
    second moment per row. That takes a third of the memory traffic, and does not defer a rare word's update
    until the word recurs. Checkpoints store `state`, whose keys are a parameter's index and a fixed name.
    """

    def __init__(
        self, parameters: Iterable[Tensor], weight_decay: float = 0, *, row_wise: bool = True
    ) -> None:
        self._weight_decay, self._row_wise = weight_decay, row_wise
        self._parameters = list(parameters)
        self.state: dict[str, Tensor] = {}
        # Tensors on the device, so that a captured CUDA graph reads the current values.
        self._learning_rate = self._parameters[0].new_zeros(())
        self._row_step_size = self._parameters[0].new_zeros(())

    def set_learning_rates(self, step_number: int, dense_rate: float, row_wise_rate: float) -> None:
        """Set the rates of the next step. `step_number`, from 1, gives the row-wise bias correction."""
        self._learning_rate.fill_(dense_rate)
        self._row_step_size.fill_(-row_wise_rate * (1 - _BETA2**step_number) ** 0.5)

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.state = {name: tensor.to(self._learning_rate.device) for name, tensor in state.items()}

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        parameters, gradients, first_moments, second_moments, step_counts = [], [], [], [], []
        for index, parameter in enumerate(self._parameters):
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            if gradient.is_sparse and self._row_wise:
                self._update_rows(parameter, gradient, self._get_state(f"{index}.rows", parameter[:, 0]))
                continue
            parameters.append(parameter)
            gradients.append(
                _convert_to_dense(parameter, gradient) if gradient.is_sparse else gradient.contiguous()
            )
            first_moments.append(self._get_state(f"{index}.mean", parameter))
            second_moments.append(self._get_state(f"{index}.square", parameter))
            step_counts.append(self._get_state(f"{index}.count", self._learning_rate))
        # The functional form, because `torch.optim.AdamW` imports PyTorch's compiler, which takes seconds.
        adam(
            parameters, gradients, first_moments, second_moments, [], step_counts,
            fused=True, amsgrad=False, maximize=False, lr=self._learning_rate, beta1=_BETA1, beta2=_BETA2,
            eps=_EPSILON, weight_decay=self._weight_decay, decoupled_weight_decay=True,
        )  # fmt: skip

    def _get_state(self, name: str, template: Tensor) -> Tensor:
        """Return the state tensor `name`, which starts as zeros in the shape of `template`."""
        if name not in self.state:
            self.state[name] = template.new_zeros(template.shape)
        return self.state[name]

    def _update_rows(self, table: Tensor, gradient: Tensor, second_moments: Tensor) -> None:
        rows, values = gradient._indices()[0], gradient._values()
        row_gradients = values
        if not (rows.is_cpu and (rows[1:] > rows[:-1]).all()):
            # Coalescing would synchronize with the GPU, so every repeat of a row gets that row's total.
            row_gradients = _convert_to_dense(table, gradient).index_select(0, rows)
        mean_squares = row_gradients.norm(dim=1).square_() / table.shape[1]
        row_moments = second_moments[rows].lerp_(mean_squares, 1 - _BETA2)
        second_moments.index_copy_(0, rows, row_moments)
        table.index_add_(0, rows, values * (self._row_step_size / (row_moments.sqrt_() + _EPSILON))[:, None])


def _convert_to_dense(table: Tensor, gradient: Tensor) -> Tensor:
    return torch.zeros_like(table).index_add_(0, gradient._indices()[0], gradient._values())
