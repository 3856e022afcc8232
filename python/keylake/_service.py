"""Tables whose writes go through `keylake serve`."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path

from keylake import _arguments, _core
from keylake._errors import InvalidArgument
from keylake._table import Table


def connect(
    address: str | Sequence[str],
    table: str,
    token: str | None = None,
    tls_ca: str | os.PathLike[str] | bytes | None = None,
    uri: str | os.PathLike[str] | None = None,
    patience: float = 10,
    storage_options: Mapping[str, str] | None = None,
    durable: bool = True,
    cache_bytes: int | None = None,
) -> Table:
    """Open the table of this name under a service's root. Its writes commit through the service.

    `address` is grpc://host:port or grpc+tls://host:port, or a list of them in order of preference.
    `token` is by default KEYLAKE_TOKEN. `tls_ca` is a PEM file, or its bytes, of whom to trust.
    This process reads the table by itself, at `uri`, which is by default where the service has it.
    `patience` is for how many seconds a write goes on trying while no address takes it.
    """
    addresses = _arguments.names("address", address)
    secret = os.environ.get("KEYLAKE_TOKEN", "") if token is None else token
    if not all(isinstance(text, str) and text.isprintable() for text in (table, secret)):
        raise InvalidArgument("the table's name and the token must be printable text")
    if not isinstance(patience, Real) or not patience >= 0:
        raise InvalidArgument(f"patience must be a number of seconds, not {patience!r}")
    authorities = _pem(tls_ca)
    access = _arguments.open_options(storage_options, durable, cache_bytes)
    place = None if uri is None else _arguments.path(uri)
    millis = int(1000 * min(float(patience), 1e6))
    native = _core.Table.connect(
        addresses, table, secret, authorities.decode("latin-1"), place, millis, access
    )
    again = partial(
        connect, addresses, table, secret, authorities, os.fsdecode(native.uri()), patience
    )
    return Table(native, access, again)


def _pem(given: str | os.PathLike[str] | bytes | None) -> bytes:
    if given is None or isinstance(given, bytes):
        return given or b""
    try:
        return Path(os.fsdecode(_arguments.path(given))).read_bytes()
    except OSError as error:
        raise InvalidArgument(f"tls_ca cannot be read: {error}") from error
