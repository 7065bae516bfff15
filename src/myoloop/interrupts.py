"""The signals that ask a program to end. None of them cuts its last steps short, however often it comes."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def noted_interrupts() -> Iterator[list[str]]:
    """Yield a list that receives the name of each SIGINT, SIGTERM and SIGHUP, in place of its usual effect."""
    received: list[str] = []
    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:  # under nohup
                continue
            before = signal.signal(number, lambda caught, _: received.append(signal.Signals(caught).name))
            undo.callback(signal.signal, number, before)
        yield received
