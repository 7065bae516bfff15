"""The baseline of prediction: linear models with history, fitted for each step ahead by ridge regression.

Fitting each horizon directly is never worse in training than iterating one ARX model.
The length of the history, the ridge, and how much each object has of its own are chosen on held-out traces.
"""

import itertools

import numpy as np

HISTORIES, RIDGES = (2, 4, 8, 16), 10.0 ** np.arange(-1, 3.5, 0.5)


def linear_errors(trained_on, tested_on, spread, memory, horizon):
    """(horizon, S, D) predicted less read, from the same moments as `forecast_errors`."""
    labels = sorted({trace.label for trace in trained_on})
    scales = spread, np.vstack([trace.commands for trace in trained_on]).std(axis=0)

    def table(traces, history, skip):
        rows = [_rows(trace, labels, scales, history, max(skip, history), horizon) for trace in traces]
        return [np.concatenate(parts) for parts in zip(*rows, strict=True)]

    last_of = {trace.label: trace for trace in trained_on}.values()
    rest, scores = [trace for trace in trained_on if trace not in last_of], {}
    for history in HISTORIES:
        train, check = table(rest, history, 0), table(last_of, history, memory)
        for (ridge, is_shared), errors in _errors(train, check, [horizon - 1], RIDGES, scales).items():
            scores[history, ridge, is_shared] = np.nanmean(errors**2)
    history, ridge, is_shared = min(scores, key=scores.get)
    train, test = table(trained_on, history, 0), table(tested_on, history, memory)
    return spread * _errors(train, test, range(horizon), [ridge], scales)[ridge, is_shared]


def _rows(trace, labels, scales, history, first, horizon):
    """For each moment: its features with the coming commands last, the coming changes of reading, and its label."""
    readings, commands = trace.readings / scales[0], trace.commands / scales[1]
    now = np.arange(first - 1, len(trace) - 1)
    past, ahead = now[:, None] - np.arange(1, history), now[:, None] + np.arange(1, horizon + 1)
    is_there, ahead = ahead < len(trace), np.minimum(ahead, len(trace) - 1)
    both = np.hstack([readings, commands])
    known = [np.equal(labels, trace.label) * np.full((len(now), 1), 100.0), both[now], both[past] - both[now, None]]
    features = [*known, commands[ahead] - commands[now, None]]
    changes = np.where(is_there[..., None], readings[ahead] - readings[now, None], np.nan)
    return np.hstack([part.reshape(len(now), -1) for part in features]), changes, np.repeat(trace.label, len(now))


def _errors(train, test, steps, ridges, scales):
    """By ridge and by whether all objects share one model. If not, each has a correction to it."""
    (features, changes, labels), (asked, truth, asked_labels) = train, test
    errors = {key: np.zeros((len(steps), *truth[:, 0].shape)) for key in itertools.product(ridges, (True, False))}
    for index, step in enumerate(steps):
        used = features.shape[1] - len(scales[1]) * (changes.shape[1] - 1 - step)  # later commands cannot matter
        is_there = np.isfinite(changes[:, step, 0])
        x, y, owners, query = features[is_there, :used], changes[is_there, step], labels[is_there], asked[:, :used]
        grams = {label: x[owners == label].T @ x[owners == label] for label in np.unique(owners)}
        for ridge in ridges:
            shared = np.linalg.solve(sum(grams.values()) + ridge * np.eye(used), x.T @ y)
            errors[ridge, True][index] = errors[ridge, False][index] = query @ shared - truth[:, step]
            for label, gram in grams.items():
                own, rows = owners == label, asked_labels == label
                correction = np.linalg.solve(gram + ridge * np.eye(used), x[own].T @ (y[own] - x[own] @ shared))
                errors[ridge, False][index, rows] += query[rows] @ correction
    return errors
