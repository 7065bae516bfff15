"""The decorator behind every compiled function, and the array types that they take."""

import enum
import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array: one row per muscle or joint
Record = Any  # one such row, whose fields a kernel reads as attributes

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "myoloop"


def kernel(function: Function) -> Function:
    """Compile `function` with numba on first use, and keep the machine code on disk.

    numba misses edits to a kernel that is called from another file, and would run the old code. So the cache's
    folder is named after the source of every module that the function's module imports kernels or enums from.
    """
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(CACHE / "kernels" / _source_digest(function.__module__))
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def inner_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so is inlined and counts no references to them.

    For tuples of arrays passed from kernel to kernel, that counting would take a third of a small robot's time.
    """
    compiled = kernel(function)
    cast(Any, compiled).targetoptions.update(forceinline=True, _nrt=False)
    return compiled


def bind(compiled: Callable[..., Result], *fixed: Any, later: tuple[type, ...] = ()) -> Callable[..., Result]:
    """Compile a kernel now, and fix its first arguments. Scalars of the types `later` follow them on each call.

    The call then skips numba's check of every argument's type, which costs more than most kernels of the tick.
    """
    signature = tuple(numba.typeof(argument) for argument in (*fixed, *(kind() for kind in later)))
    return functools.partial(cast(Any, compiled).compile(signature), *fixed)


def records(count: int, floats: str = "", /, **others: type) -> Records:
    """Return `count` zeroed rows, with a float field for each word of `floats`, and the other fields given."""
    fields = dict.fromkeys(floats.split(), float) | others
    return np.zeros(count, _row_type(tuple(fields.items())))


@functools.cache
def _row_type(fields: tuple[tuple[str, type], ...]) -> np.dtype[Any]:
    """numba knows a type that it has seen at a glance, but compares an equal one field by field, on every call."""
    return np.dtype(list(fields), align=True)


@functools.cache
def _source_digest(module_name: str) -> str:
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    compiled_in = (numba.core.dispatcher.Dispatcher, enum.EnumType)
    for name in sorted({value.__module__ for value in vars(module).values() if isinstance(value, compiled_in)}):
        if name != module_name:
            digest.update(_source_digest(name).encode())
    return digest.hexdigest()[:16]
