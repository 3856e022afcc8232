"""A real `keylake serve` on loopback, for the tests and the benchmarks."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import keylake

# Built beside the package.
COMMAND = Path(keylake.__file__).parents[2] / "cli" / "keylake"


class Service:
    def __init__(
        self, root: str | Path, *flags: object, environment: Mapping[str, str] | None = None
    ) -> None:
        self._command = [str(word) for word in (COMMAND, "serve", root, *flags)]
        self._environment = os.environ | dict(environment or {})
        self.port = 0
        self.start()

    def start(self) -> None:
        """After the first time, on the same port."""
        self.process = subprocess.Popen(
            [*self._command, "--port", str(self.port)],
            env=self._environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.process.stdout
        with self.process.stdout as output:
            self.address = output.readline().strip()
        if not self.address:
            raise RuntimeError(f"the service ended with status {self.process.wait()}")
        self.port = int(self.address.rpartition(":")[2])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def metrics(self, *flags: str) -> dict[str, float]:
        text = subprocess.check_output([COMMAND, "metrics", self.address, *flags], text=True)
        lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
        return {name: float(value) for name, _, value in lines}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
