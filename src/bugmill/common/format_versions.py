"""The check that every versioned stored format shares."""

from bugmill.errors import FormatError


def require_readable_version(location: object, format_name: str, version: int, newest_version: int) -> None:
    """Raise `FormatError` if `version`, that of the data at `location`, is above `newest_version`."""
    if version > newest_version:
        raise FormatError(
            f"{location} has {format_name} format {version}, but this bugmill reads only up to "
            f"{newest_version}; upgrade bugmill."
        )
