"""Real motor boards: one driver for each family, behind one backend."""

from myoloop.errors import BackendError

try:
    import can  # noqa: F401
    import serial  # noqa: F401
except ImportError as error:
    raise BackendError(
        f"motor boards need python-can and pyserial ({error}): install myoloop's extra `boards`"
    ) from error
