"""Errors that the user can put right."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TypeVar

MAX_FAULTS_SHOWN = 50

T = TypeVar("T")
R = TypeVar("R")


class InputError(ValueError):
    """A file, row or setting is unusable. The message says which and why, one line a fault."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, such as a file and row, before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from error


def each_or_fault(
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]
) -> list[R | InputError]:
    """As `work(items)`, except that a bad item gets its error and the others their results."""
    try:
        return list(work(items)) if items else []
    except InputError as error:
        if len(items) == 1:
            return [error]
    half = len(items) // 2
    return each_or_fault(work, items[:half]) + each_or_fault(work, items[half:])


def raise_faults(faults: Sequence[InputError]) -> None:
    """Report many faults at once, so that one round of repairs is enough."""
    if not faults:
        return
    lines = [str(fault) for fault in faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        lines.append(f"and {len(faults) - MAX_FAULTS_SHOWN} more faults")
    raise InputError("\n".join(lines))


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" "
            "in the suc-torch folder"
        )
