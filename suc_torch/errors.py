"""Errors that the user can put right."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

MAX_FAULTS_SHOWN = 50
# Control characters, line separators, overrides of direction, and the bytes of a file name that
# is not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """A file, row or setting is unusable. Each argument is a fault, and takes one line."""

    def __str__(self) -> str:
        return "\n".join(printable(str(fault)) for fault in self.args)


def printable(text: str) -> str:
    """With escapes for what would steer a terminal, break the line or fail to encode."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, such as a file and row, before each fault of an `InputError`."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise type(error)(*(f"{place}: {fault}" for fault in error.args)) from error


def each_or_fault[T, R](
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
    lines = [line for fault in faults for line in fault.args]
    if len(lines) > MAX_FAULTS_SHOWN + 1:
        lines[MAX_FAULTS_SHOWN:] = [f"and {len(lines) - MAX_FAULTS_SHOWN} more faults"]
    raise InputError(*lines)


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" "
            "in the suc-torch folder"
        )
