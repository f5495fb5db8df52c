from contextlib import contextmanager
from unittest.mock import patch

from bugmill.models.nn.trainer import Trainer


@contextmanager
def interrupt_training(after_rows):
    """Raise KeyboardInterrupt from the first training step after `after_rows` rows inside the block."""
    original_step = Trainer.step
    row_count = 0

    def count_and_step(trainer, batch):
        nonlocal row_count
        if row_count >= after_rows:
            raise KeyboardInterrupt
        row_count += len(batch.host_indexes)
        original_step(trainer, batch)

    with patch.object(Trainer, "step", count_and_step):
        yield
