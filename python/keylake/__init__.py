"""Delta Lake tables with enforced primary keys and writers that do not abort."""

from keylake._core import Cancel
from keylake._core import version as _version
from keylake._errors import (
    AlreadyExists,
    Cancelled,
    Conflict,
    ConstraintViolation,
    Corrupt,
    DuplicateKey,
    Error,
    Expired,
    InvalidArgument,
    NotFound,
    OutcomeUnknown,
    Unavailable,
    Unsupported,
)
from keylake._merge import Merge
from keylake._records import Receipt
from keylake._staged import Staged
from keylake._table import Snapshot, Table, create, open
from keylake._trace import trace
from keylake._transaction import Transaction

__version__ = _version()

__all__ = [
    "AlreadyExists",
    "Cancel",
    "Cancelled",
    "Conflict",
    "ConstraintViolation",
    "Corrupt",
    "DuplicateKey",
    "Error",
    "Expired",
    "InvalidArgument",
    "Merge",
    "NotFound",
    "OutcomeUnknown",
    "Receipt",
    "Snapshot",
    "Staged",
    "Table",
    "Transaction",
    "Unavailable",
    "Unsupported",
    "__version__",
    "create",
    "open",
    "trace",
]

for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
