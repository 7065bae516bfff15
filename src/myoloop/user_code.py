"""Finding a user's own reflex, scene or cost by its name."""

import pkgutil
from typing import Any

from myoloop.errors import InputError


def imported(what: str, name: str, form: str = "MODULE:CLASS") -> Any:
    """`what` begins the error, and `form` is how the name should look."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"{what} {name}: {error}. Give {form}, with the module on PYTHONPATH") from None
