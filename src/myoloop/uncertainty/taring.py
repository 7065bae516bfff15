"""Making a sensor's readings into changes from rest. The muscles' forces add, so an offset would count M times."""

from collections.abc import Callable, Mapping

import numpy as np

from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.uncertainty.samples import Samples

COMMON, EACH, NONE = TARES = "common", "each", "none"
_CLEAR = 4.0  # standard errors
_SLIGHT, _APART = 0.02, 0.1  # of a muscle's force: an offset of them all, and of one from the others
_FALLEN = 0.25  # of its force at the lowest level
_UNEXPLAINED = "the others do not. Forces must be changes from rest"
_TARE_EACH = "If that is the sensor's own offset, add --tare each"


def tared(samples: Mapping[str, Samples], tare: str, note: Callable[[str], object]) -> dict[str, Samples]:
    """Subtract the `common` reading at level 0, `each` muscle's own at its lowest level, or `none`.

    With `common`, readings that one offset does not explain are refused.
    """
    if tare not in TARES:
        raise InputError(unknown("tare", tare, TARES))
    if tare != COMMON:
        return {name: _less(own, _first(own) * (tare == EACH)) for name, own in samples.items()}
    spans = {name: _size(own.forces - _first(own)) for name, own in samples.items()}
    typical = float(np.median([*spans.values()]))
    if not typical:
        return dict(samples)
    # A curve that falls looks like an offset, but taring would turn its muscle round. Only others can tell which it is.
    kept = _FALLEN if len(samples) > 1 else 1.0
    rising = [own for own in samples.values() if not _falls(own, kept) and np.ptp(own.levels)]
    offset = _offset(rising, typical, note) if rising else np.zeros(())
    shifted = {name: _less(own, offset) for name, own in samples.items()}
    for name, own in shifted.items():
        if own.levels.min() == 0 and np.ptp(own.levels) and _size(_first(own)) > _APART * max(spans[name], typical):
            cause = "its curve falls from there: check the order of its levels" if _falls(own, 1.0) else _UNEXPLAINED
            said = f"muscle {name} reads {_shown(_first(samples[name]))} at level 0, and {cause}. {_TARE_EACH}"
            if not _falls(own, _FALLEN):
                raise InputError(said)
            note(said)  # the fit refuses it, along with any other muscles
    if offset.any():
        note(f"the sensor reads {_shown(offset)} at level 0. That is subtracted, so forces are changes from rest")
    return shifted


def _offset(samples: list[Samples], typical: float, note: Callable[[str], object]) -> Floats:
    """(D,) the mean reading at level 0, or zeros where that is mere noise."""
    rests = np.vstack([own.forces[own.levels == 0] for own in samples])
    if not len(rests):
        if _size(first := np.mean([_first(own) for own in samples], axis=0)) > _SLIGHT * typical:
            raise InputError(
                f"no sample is at level 0, and the lowest levels read {_shown(first)} on average, so the sensor may "
                "not be tared. Add a sample at level 0, or --tare each if those levels make no force, or --tare none"
            )
        note("no sample is at level 0, so the sensor is taken to be tared")
        return np.zeros(rests.shape[1])
    mean, is_clear = rests.mean(axis=0), False
    if len(rests) > 2:
        is_clear = (np.abs(mean) > _CLEAR * rests.std(axis=0, ddof=1) / np.sqrt(len(rests))).any()
    if not is_clear and _size(mean) <= _SLIGHT * typical:
        return 0 * mean
    # One muscle that is far from the rest must not move them all, and so take the blame from itself.
    median = np.median(rests, axis=0)
    return mean if _size(mean - median) <= _SLIGHT * typical else median


def _falls(samples: Samples, share: float) -> bool:
    return _size(samples.forces[samples.levels == samples.levels.max()].mean(axis=0)) < share * _size(_first(samples))


def _first(samples: Samples) -> Floats:
    return samples.forces[samples.levels == samples.levels.min()].mean(axis=0)


def _less(samples: Samples, offset: Floats) -> Samples:
    return Samples(samples.levels, samples.forces - offset)


def _size(forces: Floats) -> float:
    return float(np.linalg.norm(forces, axis=-1).max())


def _shown(force: Floats) -> str:
    text = ", ".join(f"{part:.3g}" for part in force)
    return f"({text})" if len(force) > 1 else text
