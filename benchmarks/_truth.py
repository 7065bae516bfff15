"""Sampling a simulator's truth, whatever runs the loop."""

import numpy as np

SAMPLE_TIME = 0.01  # s


class Truth:
    """From now on, it keeps the dict that `sample` returns, and the time."""

    def __init__(self, loop, sample):
        self._body, self._sample, self._start, self._rows = loop.backend, sample, loop.backend.time, []
        loop.witness = self

    def witness(self, readings, drive):
        if (time := self._body.time - self._start) > len(self._rows) * SAMPLE_TIME - 1e-6:
            self._rows.append({"time": time} | self._sample())

    def after_tick(self):
        pass

    def columns(self):
        return {key: np.array([row[key] for row in self._rows]) for key in self._rows[0]}
