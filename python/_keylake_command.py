"""Starts the native `keylake` command. It is outside the package so as not to import pyarrow."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "keylake", "lib", "keylake")
    os.environ.setdefault("KEYLAKE_PYTHON", sys.executable)
    os.execv(program, ["keylake", *sys.argv[1:]])
