"""A record of what overlaps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from keylake import _arguments, _core


@contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Write every request, attempt and wait of this process to a file in Chrome's trace format."""
    recording = _core.Trace(_arguments.path(path))
    try:
        yield
    finally:
        del recording
