"""A method's settings: the values that each may take, and the presets that fill them in."""

from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields
from math import inf
from numbers import Integral, Real
from types import UnionType
from typing import Any

import numpy as np

from fewnode.core.errors import InputError, some

_KINDS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "a word"),
}


def setting(default: Any, *, among: Iterable = (), low: float = 0, below: float = inf, **presets: Any) -> Any:
    """A field with a rule. `presets`, such as `paper=2`, are its defaults under the setting `preset`."""
    rule = {"default": default, "presets": presets, "among": tuple(among), "low": low, "below": below}
    return field(default=None if presets else default, metadata=rule)


@dataclass(frozen=True, kw_only=True)
class Checked:
    """On construction, each field must be of its default's kind, and meet its `setting` rule."""

    def __post_init__(self) -> None:
        for each in fields(self):
            rule, value = each.metadata, getattr(self, each.name)
            if value is None and rule.get("presets"):
                value = rule["presets"].get(vars(self)["preset"], rule["default"])
            value = value.item() if isinstance(value, np.generic) else value
            if wanted := _unmet(each, value):
                raise InputError(f"The setting {each.name} must be {wanted}, not {value!r}.")
            object.__setattr__(self, each.name, value)


def _unmet(each: Field, value: Any) -> str:
    """What the value should have been, if it is not."""
    rule = each.metadata
    kind, words = _KINDS.get(type(rule.get("default", each.default)), (object, ""))
    if kind is object or (value is None and isinstance(each.type, UnionType)):
        return ""
    valid = isinstance(value, kind) and isinstance(value, bool) == (kind is bool)
    if rule.get("among"):
        return "" if valid and value in rule["among"] else f"one of {some(rule['among'])}"
    if "low" in rule and kind in (Integral, Real):
        valid = valid and rule["low"] <= value < rule["below"]
        words += f" of at least {rule['low']}" + f" and below {rule['below']}" * (rule["below"] < inf)
    return "" if valid else words
