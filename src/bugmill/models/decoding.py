"""Error handling for code that decodes a stored model or result."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bugmill.errors import FormatError


@contextmanager
def translate_decoding_errors(path: Path, advice: str) -> Iterator[None]:
    """Raise `FormatError`, with `path` and `advice`, if the block finds a missing key or an invalid value."""
    try:
        yield
    except KeyError as error:
        raise FormatError(f"{path} is damaged: the key {error} is missing; {advice}.") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(f"{path} is damaged ({error}); {advice}.") from error


def require_keys(stored: Container[str], keys: Iterable[str]) -> None:
    """Raise KeyError for the first of `keys` that `stored` lacks."""
    for key in keys:
        if key not in stored:
            raise KeyError(key)
