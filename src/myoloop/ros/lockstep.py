"""Simulated time that passes only when a client asks, so that a controller in another process never falls behind."""

import time

from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from myoloop.ros.runtime import STATE_RATE, Runtime

_POLL_TIME = 1e-4  # s
_REPEAT_TIME = 0.1  # s of waiting, after which the state is published again for new subscribers


class Lockstep:
    """The `step` service. It runs one period of the state topics, publishes them, and answers with their stamp."""

    def __init__(self, node: Node, runtime: Runtime) -> None:
        self._runtime, self._requests = runtime, list[Future]()
        self._repeat_at, runtime.is_in_lockstep = 0.0, True
        runtime.inbox.add_urgent(node, node.create_service(Trigger, "step", self._serve))

    def advance(self) -> None:
        """Run a step if one was asked for, and otherwise wait a moment."""
        runtime = self._runtime
        runtime.inbox.take_urgent(runtime.pacer.has_slack)
        if self._requests:
            self._step()
            self._requests.pop(0).set_result(runtime.controller.time)
            runtime.inbox.send_answers()
        elif time.monotonic() > self._repeat_at:
            runtime.chores.run_all()
        else:
            time.sleep(_POLL_TIME)
            return
        self._repeat_at = time.monotonic() + _REPEAT_TIME

    def abandon(self) -> None:
        """Answer the requests that will not be run."""
        while self._requests:
            self._requests.pop().set_result(None)

    def _step(self) -> None:
        runtime = self._runtime
        runtime.inbox.take_urgent(runtime.pacer.has_slack)  # commands sent just before the request
        for _ in range(runtime.chores.ticks_between(STATE_RATE)):
            runtime.tick()
        runtime.chores.run(runtime.controller.ticks, runtime.pacer.has_slack)

    async def _serve(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        stamp = None
        if not self._runtime.is_closing:
            self._requests.append(done := Future())
            stamp = await done
        response.success = stamp is not None
        response.message = "the graph is shutting down" if stamp is None else f"{stamp:.9f}"
        return response
