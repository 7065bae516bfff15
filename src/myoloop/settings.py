"""A setting is declared once. File validation, ROS parameters, kernels and the manual all read that declaration."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from myoloop.errors import InputError, unknown
from myoloop.jit import Records, records

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Settings(BaseModel):
    """A frozen group of settings, which refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        # A key with nothing under it is what remains when its entries are commented out.
        return {key: value for key, value in given.items() if value is not None}


Group = TypeVar("Group", bound=Settings)


def setting(default: Any, unit: str, description: str, low: float | None = None, high: float | None = None) -> Any:
    """Declare a setting that lies within [low, high]. A default of `...` makes it required."""
    return Field(default, description=description, ge=low, le=high, json_schema_extra={"unit": unit})


def versioned(given: Any, version: int, usual_keys: str) -> Any:
    """Pass on the top level of a file, unless it holds no keys or is of a later format."""
    if not isinstance(given, dict):
        raise ValueError(f"expected keys such as {usual_keys}")
    if isinstance(given.get("format"), int) and given["format"] > version:
        raise ValueError(f"format {given['format']} needs a newer myoloop; this one reads format {version}")
    return given


def declared(group: type[Settings], name: str) -> tuple[str, str, float | None, float | None]:
    """Return the unit, description, lowest and highest value of a setting."""
    field = group.model_fields[name]
    bounds = {key: getattr(rule, key) for rule in field.metadata for key in ("ge", "le") if hasattr(rule, key)}
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    return str(extra.get("unit", "")), field.description or "", bounds.get("ge"), bounds.get("le")


def choices(group: type[Settings], name: str) -> tuple[str, ...]:
    """Return the words that a setting may take, or nothing if it is not a choice."""
    annotation = group.model_fields[name].annotation
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def as_record(group: Settings) -> Records:
    """Return settings as one row that a kernel can read. A word is stored as its place among its `choices`."""
    values = group.model_dump()
    values |= {name: words.index(values[name]) for name in values if (words := choices(type(group), name))}
    row = records(1, **{name: type(value) for name, value in values.items()})
    row[0] = tuple(values.values())
    return row


def validated(group: type[Group], given: Mapping[str, Any]) -> Group:
    """Raise `InputError` unless the settings can be used."""
    try:
        return group.model_validate(dict(given))
    except ValidationError as error:
        where, cause = first_problem(error)
        raise InputError(": ".join([*map(str, where), cause])) from None


def first_problem(error: ValidationError) -> tuple[tuple[str | int, ...], str]:
    """Return where the first problem lies, and its cause in words."""
    problem = error.errors()[0]
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        cause = "is required"
    elif not isinstance(problem["input"], dict | list):
        cause += f", not {problem['input']!r:.60}"
    return problem["loc"], cause
