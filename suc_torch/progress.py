"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tqdm import tqdm

from suc_torch.sharing import own_share


def track[T](items: Iterable[T], description: str) -> Iterable[T]:
    """Show a bar once the loop has proved slow."""
    return _bar(description, iterable=items)


def in_chunks[T](items: Sequence[T], size: int, description: str) -> Iterator[Sequence[T]]:
    """Slices of `items`, under a bar that counts the items."""
    if len(items) <= size:  # Making a bar takes longer than a single prediction.
        yield from [items] if items else []
        return
    with _bar(description, total=len(items)) as bar:
        for start in range(0, len(items), size):
            yield (chunk := items[start : start + size])
            bar.update(len(chunk))


def _bar(description: str, **contents: Any) -> Any:
    on_terminal = sys.stderr.isatty()  # In a log file, each redrawing stays.
    return tqdm(
        desc=description,
        delay=1 if on_terminal else 5,
        mininterval=0.1 if on_terminal else 15,
        maxinterval=60,
        leave=not on_terminal,
        disable=own_share().start > 0,
        **contents,
    )
