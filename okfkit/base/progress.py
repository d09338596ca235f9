"""Lets any layer name the steps of long work. Nothing is shown unless the command line has set a display.

A label is marked with `N_`, and translated only if it is shown. Print nothing inside a step. A step without a total is
drawn from a thread, so do not refresh the cache inside one: notes would then be parsed on one core only.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[], None]  # counts one item as done
Display = Callable[[str, int | None], contextlib.AbstractContextManager[Advance]]  # takes a label and a total

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextlib.contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    """Pass the steps that this thread starts inside the block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def step(label: str, total: int | None = None) -> contextlib.AbstractContextManager[Advance]:
    """Name the work of a block. With a `total`, call the function that it yields after each item."""
    display = _display.get()
    return display(label, total) if display else contextlib.nullcontext(lambda: None)


def counted(label: str, items: Iterable[T], total: int) -> Iterator[T]:
    """Yield the items as one step, and count each as done when the next is asked for."""
    with step(label, total) as advance:
        for item in items:
            yield item
            advance()
