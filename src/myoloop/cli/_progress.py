"""The progress bar of the commands that take a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn


@contextmanager
def progress_bar(is_shown: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Yield a function that shows what is being done, and the share of it that is. Only a terminal shows the bar."""
    console = Console(stderr=True, soft_wrap=True)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not (is_shown and console.is_terminal)) as bar:
        task = bar.add_task("Starting", total=1.001)  # its clock would stop at the total
        yield lambda work, share: bar.update(task, description=work, completed=min(share, 1.0))
