"""How Numba compiles our loops: once for each installation, and free of Python's lock."""

from collections.abc import Callable
from typing import Any

from numba import njit

compiled: Callable[..., Any] = njit(nogil=True, cache=True)
# For functions that allocate nothing: reference counts on their arrays would cost most of the time.
hot = njit(nogil=True, cache=True, _nrt=False, forceinline=True)  # type: ignore[call-overload]
