"""What the stages of the tick have in common: settings that change live, and a state that can be saved."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import ValidationError

from myoloop.errors import Refused
from myoloop.settings import Settings, as_record, choices, first_problem

State = dict[str, NDArray[Any]]


class Stage:
    """A step of the tick. All that it carries from one tick to the next is in the arrays that `saved` names."""

    name: ClassVar[str]
    declaration: ClassVar[type[Settings]] = Settings
    saved: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        self.tuning = as_record(self.declaration())  # the settings in force, as one row for the kernels
        self.on_tuned: Callable[[], None] = lambda: None  # for whoever derives something from them

    @property
    def settings(self) -> dict[str, Any]:
        values = {name: self.tuning[name].item() for name in self.declaration.model_fields}
        return values | {name: words[values[name]] for name in values if (words := choices(self.declaration, name))}

    def checked(self, changes: Mapping[str, Any]) -> Settings:
        """Return the settings with `changes` made, or refuse them. Nothing is applied."""
        try:
            return self.declaration.model_validate(self.settings | dict(changes))
        except ValidationError as error:
            place, cause = first_problem(error)
            raise Refused(f"{'.'.join(map(str, (self.name, *place)))}: {cause}") from None

    def tune(self, settings: Settings) -> None:
        self.tuning[:] = as_record(settings)
        self.on_tuned()

    def save(self) -> State:
        return {name: getattr(self, name).copy() for name in ("tuning", *self.saved)}

    def restore(self, state: State) -> None:
        for name in ("tuning", *self.saved):
            getattr(self, name)[...] = state[name]
        self.on_tuned()
