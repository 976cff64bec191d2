"""Settings that may change with a loan's age: a constant, a ramp, or a standard speed."""

import re
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BeforeValidator

OLDEST_MONTHS = 600
MOST_SPEED = 10_000  # in percent of a standard curve
Corners = tuple[tuple[int, float], ...]  # months of age, and the value at each
Ramp = float | Corners


def speed_multiple(speed: str) -> float:
    """1.5, for "150 PSA"."""
    return float(speed.split()[0]) / 100


def _is_number(value: Any, most: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= most


def _is_corner(corner: Any, most: float) -> bool:
    match corner:
        case [int(age), value]:
            return _is_number(age, OLDEST_MONTHS) and _is_number(value, most)
    return False


def _checked(value: Any, *, most: float, example: tuple[float, float], standard: str = "") -> Any:
    """One message for every fault, where a union would give one for each of its members."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's numbers and arrays
    if _is_number(value, most):
        return value
    if standard and isinstance(value, str):
        speed = re.fullmatch(rf"(\d+(?:\.\d+)?) *%? *{standard}", value.strip().upper())
        if speed and float(speed[1]) <= MOST_SPEED:
            return f"{float(speed[1]):g} {standard}"
    if isinstance(value, list | tuple) and value and all(_is_corner(each, most) for each in value):
        if any(one[0] >= other[0] for one, other in pairwise(value)):
            raise ValueError("give a ramp's months of age in rising order")
        return value
    low, high = example
    forms = f"a number from 0 to {most:g}, such as {low:g}, or a ramp by month of age, such as "
    forms += f"[[1, {low:g}], [12, {high:g}]]"
    if standard:
        forms += f', or a speed, such as "150 {standard}"'
    raise ValueError(f"write {forms}")


def _checking(**limits: Any) -> BeforeValidator:
    return BeforeValidator(partial(_checked, **limits))


DefaultSpeed = Annotated[Ramp | str, _checking(most=1, example=(0.02, 0.06), standard="SDA")]
PrepaymentSpeed = Annotated[Ramp | str, _checking(most=1, example=(0.05, 0.2), standard="PSA")]
Severity = Annotated[Ramp, _checking(most=1, example=(0.9, 0.8))]
Lag = Annotated[Ramp, _checking(most=120, example=(6, 12))]
