"""Free loopback ports, below the range that the kernel hands to outgoing connections."""

import os
import socket
from itertools import cycle

# Each pytest-xdist worker has a range of its own, so that no two pick a port before either has bound it.
_FIRST = 20_000 + 1_000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw11")[2:]) % 12)
_PAIRS = cycle(_FIRST + 2 * ((os.getpid() * 37 + step) % 500) for step in range(500))


def free_port() -> int:
    """A port that is free, as is the next."""
    return next(port for port in _PAIRS if _is_free(port) and _is_free(port + 1))


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
