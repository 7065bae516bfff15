"""What the nodes of one graph share: the loop, and the use of its slack."""

import subprocess
from collections.abc import Callable
from typing import NamedTuple

from myoloop.bags.recorder import BagRecorder
from myoloop.control.controller import Phase, Receipt
from myoloop.control.inputs import Adopt, Enable, Input, Release, Reset
from myoloop.errors import Refused
from myoloop.loop import Loop
from myoloop.pacing import Pacer
from myoloop.ros.chores import Chores
from myoloop.ros.inbox import Inbox
from myoloop.ros.journal import Journal

STATE_RATE = 100.0  # Hz, of the state topics and /clock
_REQUEST_RATE = 50.0  # Hz, at which the parameter and lifecycle services are served


class Refusal(NamedTuple):
    time: float
    text: str


class Runtime:
    """Runs the ticks, and the nodes' work between them.

    Attributes:
        inactive: the names of the nodes that are not active. While there is one, the robot cannot be started.
        objections: each returns why the robot must not be started or given a schema now, or None.
        learner, commanders: the processes that the graph started, with those that send commands by their names.
        is_closing: whether the graph has been asked to end.
        accepted, refusals: how many commands took effect, and how many commands and requests were turned down.
    """

    def __init__(self, loop: Loop, journal: Journal, real_time: bool) -> None:
        self.loop, self.journal, self.controller = loop, journal, loop.controller
        dt = loop.backend.dt
        self.pacer, self.chores, self.inbox = Pacer(dt, real_time), Chores(dt), Inbox(journal, dt)
        self.chores.add(self.inbox.take_requests, _REQUEST_RATE)
        self.chores.add(journal.flush, STATE_RATE)
        self.recorder = BagRecorder(loop, may_wait=not real_time)
        self.inactive: set[str] = set()
        self.objections: list[Callable[[], str | None]] = []
        self.learner: subprocess.Popen[bytes] | None = None
        self.commanders: dict[str, subprocess.Popen[bytes] | None] = {}
        self.is_closing = self.is_in_lockstep = False
        self.has_priority = False
        self.accepted = self.refusals = 0
        self.last_refusal: Refusal | None = None

    def tick(self) -> None:
        self.pacer.begin()
        self.loop.tick()
        self.pacer.end()

    def use_slack(self) -> None:
        self.inbox.take_urgent(self.pacer.has_slack)
        self.chores.run(self.controller.ticks, self.pacer.has_slack)

    def submit(self, command: Input, on_done: Callable[[Receipt], None] | None = None) -> None:
        """Queue an input for the next tick, or raise `Refused`."""
        if isinstance(command, Enable | Reset):
            if self.is_closing:
                raise Refused("the graph is shutting down; if a stop halted the lowering, interrupt it again")
            if self.inactive:
                raise Refused(f"activate {' and '.join(sorted(self.inactive))} first")
        if isinstance(command, Enable | Reset | Adopt):
            for objection in self.objections:
                if reason := objection():
                    raise Refused(reason)
        self.controller.submit(command, on_done)

    def count_refusal(self, text: str) -> None:
        self.refusals += 1
        self.last_refusal = Refusal(self.controller.time, text)

    def close(self) -> None:
        """Lower the limb, and end once it rests."""
        self.is_closing = True
        if not self.controller.sealed:
            self.submit(Release())

    @property
    def is_guarded(self) -> bool:
        """Whether the motors are real, or stand for real ones, so that replayed messages must be kept from them."""
        return not (self.loop.backend.starts_enabled or self.controller.sealed)

    @property
    def is_closed(self) -> bool:
        controller = self.controller
        return self.loop.is_over or (self.is_closing and bool(controller.phase is Phase.DISABLED or controller.sealed))
