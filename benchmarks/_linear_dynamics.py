"""The baseline of prediction: linear models with history, fitted by ridge regression.

Fitting the horizon directly is never worse in training than iterating one ARX model.
The length of the history, the ridge, and how much each object has of its own are chosen on held-out traces, for
each channel apart.
"""

import numpy as np

HISTORIES, RIDGES = (2, 4, 8, 14, 20), 10.0 ** np.arange(-1, 3.5, 0.5)


def linear_errors(trained_on, tested_on, spread, membership, memory, horizon):
    """(S, D) predicted less read at the horizon, from the same moments as `forecast_errors`."""
    labels = sorted({trace.label for trace in trained_on})
    scales = spread, np.vstack([trace.commands for trace in trained_on]).std(axis=0)

    def table(traces, history, skip):
        rows = [_rows(trace, labels, scales, history, max(skip, history), horizon) for trace in traces]
        return [np.concatenate(parts) for parts in zip(*rows, strict=True)]

    last_of = {trace.label: trace for trace in trained_on}.values()
    rest, scores = [trace for trace in trained_on if trace not in last_of], {}
    for history in HISTORIES:
        train, check = table(rest, history, 0), table(last_of, history, memory)
        for (ridge, is_shared), errors in _errors(train, check, RIDGES).items():
            scores[history, ridge, is_shared] = np.nanmean(errors**2, axis=0) @ membership
    found = 0.0
    for channel, is_member in enumerate(membership.T):
        history, ridge, is_shared = min(scores, key=lambda key: scores[key][channel])
        train, test = table(trained_on, history, 0), table(tested_on, history, memory)
        found = found + is_member * spread * _errors(train, test, [ridge])[ridge, is_shared]
    return found


def _rows(trace, labels, scales, history, first, horizon):
    """For each moment: its features with the coming commands last, the change of reading to come, and its label."""
    readings, commands = trace.readings / scales[0], trace.commands / scales[1]
    now = np.arange(first - 1, len(trace) - 1)
    past, ahead = now[:, None] - np.arange(1, history), now[:, None] + np.arange(1, horizon + 1)
    is_there, ahead = ahead < len(trace), np.minimum(ahead, len(trace) - 1)
    both = np.hstack([readings, commands])
    known = [np.equal(labels, trace.label) * np.full((len(now), 1), 100.0), both[now], both[past] - both[now, None]]
    features = [*known, commands[ahead] - commands[now, None]]
    changes = np.where(is_there[:, -1:], readings[ahead[:, -1]] - readings[now], np.nan)
    return np.hstack([part.reshape(len(now), -1) for part in features]), changes, np.repeat(trace.label, len(now))


def _errors(train, test, ridges):
    """By ridge and by whether all objects share one model. If not, each has a correction to it."""
    (features, changes, labels), (asked, truth, asked_labels) = train, test
    is_there, errors = np.isfinite(changes[:, 0]), {}
    x, y, owners = features[is_there], changes[is_there], labels[is_there]
    grams = {label: x[owners == label].T @ x[owners == label] for label in np.unique(owners)}
    for ridge in ridges:
        penalty = ridge * np.eye(x.shape[1])
        shared = np.linalg.solve(sum(grams.values()) + penalty, x.T @ y)
        errors[ridge, True], errors[ridge, False] = asked @ shared - truth, asked @ shared - truth
        for label, gram in grams.items():
            own, rows = owners == label, asked_labels == label
            errors[ridge, False][rows] += asked[rows] @ np.linalg.solve(
                gram + penalty, x[own].T @ (y[own] - x[own] @ shared)
            )
    return errors
