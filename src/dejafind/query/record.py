"""A frozen record with named fields. It stands in for `dataclasses`, which takes 19 ms to import."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar, Self, dataclass_transform
else:

    def dataclass_transform(**traits):
        return lambda kind: kind


_set = object.__setattr__


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """Each annotated name of a subclass is a field, and its value in the class is the default.

    Fields are given by keyword. An unknown or missing one is a TypeError.
    """

    _fields: "ClassVar[dict[str, object]]" = {}  # in order, each with its default  # noqa: RUF012
    _names: "ClassVar[frozenset[str]]" = frozenset()
    _required: "ClassVar[frozenset[str]]" = frozenset()

    def __init_subclass__(cls) -> None:
        cls._fields = {name: getattr(cls, name, None) for name in (*cls._fields, *cls.__annotations__)}
        cls._names = frozenset(cls._fields)
        cls._required = frozenset([name for name in cls._fields if not hasattr(cls, name)])

    def __init__(self, **values: object) -> None:
        if not (self._names.issuperset(values) and self._required <= values.keys()):
            unknown, missing = values.keys() - self._fields.keys(), self._required - values.keys()
            problem = "has no field" if unknown else "needs the field"
            raise TypeError(f"{type(self).__name__} {problem} {min(unknown or missing)!r}")
        _set(self, "__dict__", values)

    def replace(self, **changes: object) -> "Self":
        """A copy in which some fields have other values."""
        if not self._names.issuperset(changes):
            return type(self)(**self.__dict__ | changes)  # which raises
        copy = object.__new__(type(self))
        _set(copy, "__dict__", self.__dict__ | changes)
        return copy

    def as_dict(self) -> dict[str, object]:
        """Every field by its name."""
        return self._fields | self.__dict__

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen; use replace()")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and other.as_dict() == self.as_dict()

    def __hash__(self) -> int:
        return hash(tuple(self.as_dict().values()))

    def __repr__(self) -> str:
        fields = ", ".join([f"{name}={value!r}" for name, value in self.__dict__.items()])
        return f"{type(self).__name__}({fields})"
