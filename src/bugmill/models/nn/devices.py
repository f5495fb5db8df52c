"""Device selection, training precision and random seeding."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from bugmill.common.arrays import Array
from bugmill.errors import UsageError

_MIN_BFLOAT16_COMPUTE_CAPABILITY = 8


def choose_device(name: str | None) -> torch.device:
    """Return the device `name`. None and `auto` select CUDA if it is available, and otherwise the CPU."""
    if name is None or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    if not (match := re.fullmatch(r"cuda(?::([0-9]{1,3}))?", name)):
        raise UsageError(f"There is no device {name!r}; choose cpu, cuda or cuda:N.")
    if int(match[1] or 0) >= torch.cuda.device_count():
        raise UsageError(f"PyTorch finds no device {name} on this machine; use `--device cpu`.")
    return torch.device("cuda", int(match[1] or torch.cuda.current_device()))


@cache
def get_training_precision(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, and otherwise float32: emulation is much slower."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device)[0] >= _MIN_BFLOAT16_COMPUTE_CAPABILITY
    else:
        # The first call queries the CPU; the second also obeys ONEDNN_MAX_CPU_ISA.
        is_native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def copy_to_device(array: Array, device: torch.device) -> Tensor:
    """Copy a small array to `device` without waiting for the work queued there."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def get_generator(device: torch.device) -> torch.Generator:
    """Return the default random number generator of `device`."""
    return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator


@contextmanager
def seed_torch(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch for the block, and restore the caller's random state after it."""
    with torch.random.fork_rng([device.index] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        get_generator(device).manual_seed(seed)
        yield
