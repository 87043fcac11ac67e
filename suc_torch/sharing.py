"""Sharing work among the processes of a distributed run. With one process, it is all done here.

Every process must make the same calls, in the same order, with the same items.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, distributed, from_numpy

from suc_torch.errors import InputError

# Bounds the size of a message, and how long a process can be kept waiting for another.
ITEMS_AT_ONCE = 2048


def own_share() -> slice:
    """This process's part of any sequence. Nothing is repeated to make the parts equal."""
    if not _is_distributed():
        return slice(0, None, 1)
    return slice(distributed.get_rank(), None, distributed.get_world_size())


def own_part(values: Any) -> Any:
    return values[own_share()]


def own_places(rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], Tensor]:
    """The places in `own_part` of those rows that it has, and which those are."""
    places, owners = np.divmod(rows, own_share().step)
    is_own = owners == own_share().start
    return places[is_own], from_numpy(is_own)


def sum_over_processes(tensors: Iterable[Tensor]) -> None:
    """In place."""
    if _is_distributed():
        for tensor in tensors:
            distributed.all_reduce(tensor)


def gathered[T](value: T) -> list[T]:
    """That of each process, the first one's first."""
    if not _is_distributed():
        return [value]
    values: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def on_first(work: Callable[[], object]) -> None:
    """Only the first process does the work, but a fault in it stops them all."""
    shared(lambda items: [work() for _ in items], [None])


def shared[T, R](work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    """The same as `work(items)`, which must give one result for each item."""
    if not _is_distributed():
        return list(work(items))
    size = ITEMS_AT_ONCE * distributed.get_world_size()
    starts = range(0, len(items), size)
    return [each for at in starts for each in _shared(work, items[at : at + size])]


def _shared[T, R](work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    mine: Sequence[R] | InputError
    try:
        mine = work(items[own_share()])
    except InputError as error:  # The others would otherwise wait for this process.
        mine = error
    parts = gathered(mine)
    results: list[Any] = [None] * len(items)
    for rank, part in enumerate(parts):
        if isinstance(part, InputError):
            raise part
        results[rank :: len(parts)] = part
    return results


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()
