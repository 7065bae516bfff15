"""What a round of commands and readings costs with mjbots' own library."""

import math
import statistics
import time
import uuid

import can
import moteus

# A stay-within reply to the query below: mode, position, current, motor temperature, fault and one analogue input.
REPLY = bytes.fromhex("21000d 2d010000803f 2d040000003f 250afa00 210f00 2568cd0c").ljust(32, b"\x50")


def vendor_seconds(count: int, ticks: int) -> float:
    """The median CPU time to command `count` motors and parse their replies.

    It uses the library's synchronous `make_stay_within` and `parse` on python-can, which spares it its asyncio.
    """
    query = moteus.QueryResolution()
    query.velocity = query.torque = query.voltage = query.temperature = moteus.IGNORE
    query.q_current, query.motor_temperature, query._extra = moteus.F32, moteus.INT16, {0x068: moteus.INT16}
    controllers = [moteus.Controller(id, query_resolution=query) for id in range(1, count + 1)]
    channel, rounds = uuid.uuid4().hex, []
    with can.Bus(channel, "virtual") as host, can.Bus(channel, "virtual") as boards:
        for tick in range(ticks):
            start = time.thread_time()
            for controller in controllers:
                command = controller.make_stay_within(
                    lower_bound=math.nan,
                    upper_bound=math.nan,
                    feedforward_torque=1e-4 * tick,
                    watchdog_timeout=0.1,
                    ignore_position_bounds=1,
                    query=True,
                )
                host.send(can.Message(arbitration_id=0x8000 | controller.id, data=command.data, is_fd=True))
            sending = time.thread_time() - start
            while request := boards.recv(0):
                boards.send(can.Message(arbitration_id=(request.arbitration_id & 0x7F) << 8, data=REPLY, is_fd=True))
            start, positions = time.thread_time(), []
            while reply := host.recv(0):
                positions.append(command.parse(reply).values[moteus.Register.POSITION])
            rounds.append(sending + time.thread_time() - start)
            assert positions == [1.0] * count
    return statistics.median(rounds)
