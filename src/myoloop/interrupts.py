"""The signals that ask a program to end. None of them cuts its last steps short, however often it comes."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def noted_interrupts(is_abrupt: bool = False) -> Iterator[list[str]]:
    """Yield a list that receives the name of each SIGINT, SIGTERM and SIGHUP, in place of its usual effect.

    If it `is_abrupt`, the first also raises `KeyboardInterrupt`. That is lost in a finaliser, so still watch the list.
    """
    received: list[str] = []

    def note(number: int, _: object) -> None:
        received.append(signal.Signals(number).name)
        if is_abrupt and len(received) == 1:
            raise KeyboardInterrupt

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:  # under nohup
                continue
            before = signal.signal(number, note)
            undo.callback(signal.signal, number, before)
        yield received
