"""Recording a loop: every tick's sensors and commands, and all else that a replay needs."""

import json
import os
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from itertools import compress
from os import PathLike
from pathlib import Path

import numpy as np

from myoloop.bags.courier import Courier
from myoloop.bags.inputs import as_fields
from myoloop.bags.parcels import Block, BoardFaults, Joints, Opening, Picture, Taken, Wrench
from myoloop.bags.paths import EXISTS, bag_path
from myoloop.bags.start import setup_of
from myoloop.bags.states import State, all_states
from myoloop.bags.ticks import ROBOT_FILE, SETTINGS, TickLayout
from myoloop.bags.topics import ESTIMATES
from myoloop.body.outline import OUTLINE_TOPIC, outline
from myoloop.control.phases import Phase
from myoloop.errors import InputError, MyoloopError, Refused
from myoloop.loop import Loop
from myoloop.signals import Drive, Readings

MAX_BACKLOG = 2**28  # bytes that may wait for a slow disk: half a minute of `humanoid`
_ACTIVE = Phase.ACTIVE
_BLOCK_TIME = 0.01  # s
_POLL_TIME = 0.002  # s


class Step(Enum):
    IDLE, OPENING, RECORDING, CLOSING = range(4)


class BagRecorder:
    """Records into one bag after another. The tick only copies its numbers; another process writes them.

    Nothing that goes wrong with a recording reaches the robot: it ends the recording, and is reported as an event.

    If it `may_wait`, as for a loop that keeps no real time, a slow disk slows the loop instead.

    Attributes:
        prefix: of the topics, such as `left/`.
        step, path, seconds: of the present recording, or of the last.
        failure: why that ended early, or None.
        latched: texts by topic, with which each bag begins.
        every_block: called after the tick that completes 10 ms of a recording. It must `tend`, unless the loop's owner
            does that in the ticks' slack.
    """

    def __init__(self, loop: Loop, may_wait: bool) -> None:
        self._loop, self._controller, self._may_wait, self.prefix = loop, loop.controller, may_wait, ""
        self._setup = pickle.dumps(setup_of(loop), pickle.HIGHEST_PROTOCOL)
        self._block_size = max(1, round(_BLOCK_TIME / loop.backend.dt))
        self.step, self.seconds = Step.IDLE, 0.0
        self.path: Path | None = None
        self.failure: str | None = None
        self.latched = {OUTLINE_TOPIC: outline(loop.robot).model_dump_json()}
        if (source := loop.robot.source.path).suffix.lower() in (".yaml", ".yml") and source.is_file():
            self.latched[ROBOT_FILE] = source.read_text("utf-8", "replace")
        self.every_block: Callable[[], None] = self.tend_now
        self._rows: list[bytes] = []
        self._notes: list[tuple[int, float, object]] = []

    def begin(self, path: str | PathLike[str]) -> None:
        """Open a new bag. The recording begins about a second later, once that is done."""
        if self.step is not Step.IDLE or self._loop.witness:
            raise Refused(f"a recording is under way already{f', to {self.path}' * (self.step is not Step.IDLE)}")
        try:
            self.path, self.seconds, self.failure = bag_path(path).absolute(), 0.0, None
            self._courier = Courier(self.path, self._may_wait)
        except OSError as error:
            raise Refused(f"the process that writes the bag cannot start: {error}") from None
        self.step, self._loop.witness = Step.OPENING, self

    def end(self) -> None:
        """Record no more. The bag is complete once `step` is idle."""
        if self.step is Step.RECORDING:
            self._controller.listeners.remove(self.add)
            self._post_block()
        elif self.step is Step.OPENING:
            self.failure = "the recording was stopped before it began, so there is no bag"
        if self.step is not Step.IDLE:
            self.step = Step.CLOSING

    @property
    def is_settled(self) -> bool:
        """Whether no bag is being opened or completed."""
        return self.step in (Step.IDLE, Step.RECORDING)

    def begin_now(self, path: str | PathLike[str]) -> None:
        """Wait until the bag is open. Raise `InputError` if it cannot be."""
        self.begin(path)
        self._settle()
        if self.failure:
            raise InputError(self.failure)

    def end_now(self) -> None:
        """Wait until the bag is complete."""
        self.end()
        self.tend_now()  # before any further tick, which raises if the backend is what failed
        self._settle()

    def add(self, note: object) -> None:
        """Put one of `parcels` or an event into the bag, at the present time."""
        if self.step is Step.RECORDING and self._controller.time >= self._began:  # it reads 0 before its first tick
            self._notes.append((len(self._rows), self._controller.time, note))

    def witness(self, readings: Readings, drive: Drive) -> None:
        if self.step is Step.RECORDING:
            try:
                self._note_tick(readings, drive)
            except Exception as error:  # such as for an input that cannot be pickled
                self._fail(f"a tick could not be recorded ({error!r})")

    def after_tick(self) -> None:
        if len(self._rows) >= self._block_size:
            self.every_block()

    def tend(self) -> Iterator[None]:
        """Pass on what has been noted, and hear from the other process. It yields between short pieces of work."""
        if self.step is Step.OPENING and self._courier.is_ready():
            try:
                self._open()
            except Exception as error:  # such as from a user's reflex that cannot save its state
                self._fail(f"the controller's state could not be recorded ({error!r})")
        elif self.step is Step.RECORDING:
            self._post_block()
            if self._courier.backlog > MAX_BACKLOG + len(self._setup):
                self._fail("the disk does not keep up")
        while self.step is not Step.IDLE and self._courier.deliver():
            yield
        if self.step is Step.CLOSING and not self._courier.backlog:
            self._courier.close()
        if self.step is not Step.IDLE and (outcome := self._courier.outcome()) is not None:
            if outcome or self.step is not Step.CLOSING:
                self._fail(outcome or "the process that writes the bag has ended")
            self.step, self._loop.witness = Step.IDLE, None

    def tend_now(self) -> None:
        for _ in self.tend():
            pass

    def _settle(self) -> None:
        """Real motors that are powered go on ticking meanwhile, or their watchdogs would drop the limb."""
        while not self.is_settled:
            if self._controller.drive.powered and not self._loop.backend.is_simulated:
                self._loop.step()
            else:
                time.sleep(_POLL_TIME)
            self.tend_now()

    def _open(self) -> None:
        controller, robot = self._controller, self._loop.robot
        layout = TickLayout(robot, {name: np.size(values) for name, values in self._loop.readings.channels.items()})
        self._missing = {name: np.full(size, np.nan) for name, size in layout.channels.items()}
        self._row_size, self._tick, self._faults = layout.row.itemsize, np.zeros(5), BoardFaults({}, None)
        settings = json.dumps({name: stage.settings for name, stage in controller.stages.items()})
        self._began = self._loop.readings.time
        self._courier.post(self._setup)
        self._courier.post_object(
            Opening(
                self._began, self.prefix, robot.base_frame, layout, controller.save(),
                self.latched | {SETTINGS: settings},
            )
        )  # fmt: skip
        controller.listeners.append(self.add)
        self.step = Step.RECORDING

    def _note_tick(self, readings: Readings, drive: Drive) -> None:
        controller = self._controller
        for command in controller.taken:
            self.add(Taken(pickle.dumps(as_fields(command))))
        if readings.faults or readings.halt or any(self._faults):
            names = self._loop.robot.muscle_names
            faults = BoardFaults({names[muscle]: text for muscle, text in readings.faults.items()}, readings.halt)
            if faults != self._faults:
                self._faults = faults
                self.add(faults)
        is_active, is_homed = controller.phase is _ACTIVE, bool(controller.estimator.is_homed)
        self._tick[:] = is_active, is_homed, controller.ticks - 1, readings.time, drive.powered
        channels = [np.asarray(readings.channels.get(name, nans), float) for name, nans in self._missing.items()]
        parts = readings.muscles, readings.joints, *channels, drive.muscles, drive.servos, self._tick, drive.latched
        if len(row := b"".join([part.tobytes() for part in parts])) != self._row_size:
            raise ValueError("the readings have changed their shape")
        self._rows.append(row)

    def _post_block(self) -> None:
        self._courier.post_object(Block(b"".join(self._rows), self._notes))
        self.seconds += len(self._rows) * self._controller.dt
        self._rows, self._notes = [], []

    def _fail(self, cause: str) -> None:
        self.end()
        self.failure = cause
        ended = f"the recording has ended after {self.seconds:.1f} s" if self.seconds else "nothing is recorded"
        self._controller.report("error", f"{ended}: {cause}")


def require_new_bag(path: str | PathLike[str]) -> None:
    if os.path.lexists(bag_path(path)):
        raise InputError(f"{path}: {EXISTS}")


@contextmanager
def recording(loop: Loop, path: str | PathLike[str]) -> Iterator[BagRecorder]:
    """Record a loop that runs without ROS. If the recording ends early, the robot goes on and the block's end raises.

    Opening and closing the bag take about a second, in which only real motors that are powered get ticks. Copying the
    robot comes first and allows none, so on boards, enable the motors inside the block.
    """
    recorder, states = BagRecorder(loop, may_wait=loop.backend.is_simulated), all_states(loop)

    def every_block() -> None:
        _add_states(states, recorder)
        recorder.tend_now()

    recorder.every_block = every_block
    try:
        recorder.begin_now(path)
        yield recorder
    finally:
        recorder.end_now()
    if recorder.failure:
        raise MyoloopError(f"{path} holds only the first {recorder.seconds:.1f} s: {recorder.failure}")


def _add_states(states: list[State], recorder: BagRecorder) -> None:
    """Under ROS, the nodes add them. A joint that is not known is left out."""
    for topic, names, current, image, frame, when in states:
        if not when():
            continue
        fields = current()
        if frame:
            recorder.add(Wrench(topic, frame, np.concatenate([*fields.values()]).tolist()))
            continue
        if image:
            recorder.add(Picture(topic, image, fields["data"].astype(np.uint8).tobytes()))
            continue
        if topic == ESTIMATES and not (is_known := np.isfinite(fields["position"])).all():
            names, fields = list(compress(names, is_known)), {key: values[is_known] for key, values in fields.items()}
        if names:
            recorder.add(Joints(topic, names, {key: values.tobytes() for key, values in fields.items()}))
