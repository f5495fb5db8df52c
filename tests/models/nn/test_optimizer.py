"""The Adam optimizer, compared with PyTorch's."""

import pytest
import torch
from torch import nn

from bugmill.models.nn.optimizer import Adam


@pytest.mark.parametrize("sparse", [False, True])
def test_dense_steps_match_adamw(sparse):
    actual, expected = (nn.Parameter(torch.arange(6.0).view(2, 3)) for _ in range(2))
    optimizer, torch_optimizer = (
        Adam([actual], 0.5, row_wise=False),
        torch.optim.AdamW([expected], lr=0.1, weight_decay=0.5),
    )
    for step_number, gradient in enumerate(torch.randn(5, 2, 3), 1):
        gradient[step_number % 2] = 0
        actual.grad, expected.grad = gradient.to_sparse(1) if sparse else gradient.clone(), gradient.clone()
        optimizer.set_learning_rates(step_number, 0.1, 7)
        optimizer.step()
        torch_optimizer.step()
    torch.testing.assert_close(actual, expected)
    assert actual.grad is None


@pytest.mark.parametrize("rows", [[1, 3], [3, 1, 3, 3]])
def test_row_wise_steps_match_adam_without_momentum(rows):
    # With one column, a row's second moment is its one element's, as in torch.
    actual, expected = (
        nn.Embedding.from_pretrained(torch.ones(5, 1), freeze=False, sparse=is_sparse)
        for is_sparse in (True, False)
    )
    dense_parameter = nn.Parameter(torch.ones(1))
    optimizer = Adam([actual.weight, dense_parameter])
    torch_optimizer = torch.optim.Adam(expected.parameters(), lr=0.1, betas=(0.0, 0.999))
    for step_number, factors in enumerate(torch.rand(5, len(rows), 1) + 1, 1):
        torch_optimizer.zero_grad()
        (
            ((actual(torch.tensor(rows)) + expected(torch.tensor(rows))) * factors).sum() + dense_parameter
        ).backward()
        optimizer.set_learning_rates(step_number, 7, 0.1)
        optimizer.step()
        torch_optimizer.step()
    torch.testing.assert_close(actual.weight, expected.weight)
    assert (actual.weight != 1).flatten().tolist() == [False, True, False, True, False]
