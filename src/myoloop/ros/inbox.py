"""Takes messages and service requests for the nodes, a bounded amount at a time.

rclpy's executors do not fit in a tick's slack. The single-threaded one rebuilds its wait set on every spin, and the
events executor empties every queue before it returns and cannot answer a service later. Asking each reader directly
never waits. Timers are not served: periodic work is a chore.
"""

from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from rclpy.executors import await_or_execute
from rclpy.node import Node
from rclpy.service import Service

from myoloop.ros.journal import Journal

_MESSAGES_PER_SECOND = 2000  # on each topic; beyond that, its queue drops the oldest
_MOST_ROUNDS = 8  # in one tick, so that all topics together do not fill the controller's queue


class Inbox:
    def __init__(self, journal: Journal, dt: float) -> None:
        self._journal = journal
        self._rounds = min(max(1, round(_MESSAGES_PER_SECOND * dt)), _MOST_ROUNDS)
        self._nodes: list[Node] = []
        self._urgent: list[tuple[Node, Service]] = []
        self._answers: list[Coroutine[Any, Any, None]] = []

    def add_node(self, node: Node) -> None:
        self._nodes.append(node)

    def add_urgent(self, node: Node, service: Service) -> None:
        """Serve this one on every tick."""
        self._urgent.append((node, service))

    def take_urgent(self, has_slack: Callable[[], bool]) -> None:
        """Take commands and urgent requests, and send the answers that are ready."""
        for node, service in self._urgent:
            self._take_request(node, service)
        for _ in range(self._rounds):
            if not (self.take_messages() and has_slack()):
                break
        self.send_answers()

    def take_requests(self) -> Iterator[None]:
        """Serve every service, such as those for parameters and lifecycle, one node at a time."""
        for node in self._nodes:
            for service in list(node.services):
                self._take_request(node, service)
            yield

    def take_messages(self) -> bool:
        """Take at most one message from each topic. Return whether there was any."""
        took_any = False
        for node in self._nodes:
            for subscription in node.subscriptions:
                try:
                    if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
                        took_any = True
                        subscription.callback(taken[0])
                except Exception as error:  # no message may end the loop
                    self._journal.add(node.get_logger(), "error", f"{subscription.topic_name} failed: {error!r}")
        return took_any

    def send_answers(self) -> None:
        if self._answers:
            self._answers = [answer for answer in self._answers if _is_still_waiting(answer)]

    def _take_request(self, node: Node, service: Service) -> None:
        try:
            request, header = service.handle.service_take_request(service.srv_type.Request)
        except Exception as error:
            self._report(node, service, error)
            return
        if header is not None and _is_still_waiting(answer := self._answer(node, service, request, header)):
            self._answers.append(answer)

    async def _answer(self, node: Node, service: Service, request: Any, header: Any) -> None:
        try:
            response = await await_or_execute(service.callback, request, service.srv_type.Response())
        except Exception as error:  # rclpy raises, for one, on a lifecycle transition that the state does not have
            self._report(node, service, error)
            response = service.srv_type.Response()
        try:
            service.send_response(response, header)
        except RuntimeError as error:  # the client has gone
            self._report(node, service, error)

    def _report(self, node: Node, service: Service, error: Exception) -> None:
        self._journal.add(node.get_logger(), "error", f"{service.srv_name} failed: {error!r}")


def _is_still_waiting(answer: Coroutine[Any, Any, None]) -> bool:
    try:
        answer.send(None)
    except StopIteration:
        return False
    return True
