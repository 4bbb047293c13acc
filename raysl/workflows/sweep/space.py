"""Search spaces: from a job file's words to Optuna's distributions, and back to estimators."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from sklearn.base import clone

from raysl.core.errors import InputError
from raysl.core.identity import code_digest
from raysl.methods import access, registry
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.base.specs import from_spec, to_spec
from raysl.workflows.evaluate.candidates import NOT_SETTINGS, require_known, takes
from raysl.workflows.evaluate.run import distinct

Class = type[CommitteeEstimator]
Point = dict[str, Any]  # Optuna's parameters of one trial
METHOD = "method"
GRID_POINTS = 5  # taken from a range that has no step
MAX_GRID = 100_000


@dataclass(frozen=True)
class Dimension:
    label: str  # Optuna's name: the parameter's, after the choices that it depends on
    name: str
    distribution: BaseDistribution
    # Keyed by Optuna's choice, a plain value: the real value, and the dimensions conditional on it.
    values: dict[Any, Any] = field(default_factory=dict)
    below: dict[Any, list[Dimension]] = field(default_factory=dict)
    stepped: bool = False

    def holds(self, value: Any) -> bool:
        """Whether a point of the space may have this value."""
        d: Any = self.distribution
        if self.values:
            return any(_is_same(key, value) for key in self.values)
        is_number = type(value) is (int if isinstance(d, IntDistribution) else float)
        return (
            is_number
            and d.low <= value <= d.high
            and (not d.step or value in self.grid() or d.step == 1)
        )

    def grid(self) -> list[Any]:
        if self.values:
            return list(self.values)
        d: Any = self.distribution
        if self.stepped:
            count = round((d.high - d.low) / d.step) + 1
            _require_small(count)
            points = np.linspace(d.low, d.high, count)
        else:
            points = (np.geomspace if d.log else np.linspace)(d.low, d.high, GRID_POINTS)
        if isinstance(d, IntDistribution):
            return sorted(set(map(round, points)))
        return sorted({min(max(float(f"{x:.12g}"), d.low), d.high) for x in points})


@dataclass(frozen=True)
class Space:
    base: Class
    fixed: dict[str, Any]  # given to every method that has them
    dimensions: list[Dimension]
    is_of_members: bool = False  # whether a point is one member for `auto`, and not a whole method

    @staticmethod
    def of_members(base: Class, fixed: dict[str, Any], written: dict[str, Any]) -> Space:
        return Space(base, fixed, _parse(written, "", None, False), True)

    @staticmethod
    def of(base: Class, fixed: dict[str, Any], written: Any, trust: bool = False) -> Space:
        """Parse ``written``. By default, use the method's space without the ``fixed`` names."""
        if not isinstance(written or {}, Mapping):
            raise InputError("The space must map each parameter to a range or to choices.")
        shared = dict(written or {})
        branches = methods_in(shared)
        shared.pop(METHOD, None)
        classes = {name: registry.find(name, access.task(base)) for name in branches}
        require_known(fixed, [base, *classes.values()])
        require_known(shared, list(classes.values()) or [base])

        def of_method(cls: Class, branch: Any, prefix: str) -> list[Dimension]:
            if branch is None:
                branch = (
                    {}
                    if shared
                    else {k: v for k, v in access.default_space(cls).items() if k not in fixed}
                )
            common = {k: v for k, v in shared.items() if takes(cls, k) and k not in branch}
            return _parse(common, "", cls, trust) + _parse(branch, prefix, cls, trust)

        if branches:
            below = {k: of_method(classes[k], branch, f"{k}.") for k, branch in branches.items()}
            choice = CategoricalDistribution(list(classes))
            return Space(base, fixed, [Dimension(METHOD, METHOD, choice, classes, below)])
        if not (dimensions := of_method(base, None, "")):
            raise InputError(f"Nothing is left to search for {access.name(base)}. Give a space.")
        return Space(base, fixed, dimensions)

    def walk(self, choose: Callable[[Dimension], Any]) -> Iterator[tuple[Dimension, Any]]:
        """The dimensions that apply, as each choice opens further ones, with what was chosen."""
        waiting = list(self.dimensions)
        while waiting:
            dimension = waiting.pop(0)
            chosen = choose(dimension)
            waiting[:0] = dimension.below.get(chosen, [])
            yield dimension, chosen

    def settings(self, point: Point | None) -> tuple[Class, dict[str, Any]]:
        """The class and parameters of a trial, or without one the defaults."""
        params = {} if point is None else self.values(point)
        cls = params.pop(METHOD, self.base)
        # A fixed ``estimator__C`` may be meant for a searched estimator, which the defaults lack.
        given = self.fixed | params
        fixed = {k: v for k, v in self.fixed.items() if takes(cls, k)}
        return cls, {k: v for k, v in fixed.items() if point or k.split("__")[0] in given} | params

    def values(self, point: Point) -> dict[str, Any]:
        """What a point sets, by the parameters' own names."""
        walked = self.walk(lambda dimension: point[dimension.label])
        return {d.name: d.values[chosen] if d.values else chosen for d, chosen in walked}

    def defaults(self) -> Point:
        """The searched parameters as the defaults have them, which may be outside the space."""
        given = self.estimator(None).get_params() | {METHOD: self.base}
        point: Point = {}

        def choose(d: Dimension) -> Any:
            if d.name not in given:
                return None
            spec = to_spec(given[d.name])
            keys = (k for k, v in d.values.items() if v is given[d.name] or _is_same(v, spec))
            plain = access.name(self.base) if d.name == METHOD else _key(given[d.name])
            point[d.label] = next(keys, plain)
            return point[d.label]

        list(self.walk(choose))
        return point

    def estimator(self, point: Point | None) -> CommitteeEstimator:
        cls, params = self.settings(point)
        # Copies, since a nested parameter would change the estimator that other trials use.
        return cls().set_params(**{k: clone(v, safe=False) for k, v in params.items()})

    def everything(self) -> list[Dimension]:
        def flat(dimensions: list[Dimension]) -> Iterator[Dimension]:
            for dimension in dimensions:
                yield dimension
                for below in dimension.below.values():
                    yield from flat(below)

        return list(flat(self.dimensions))

    def labels(self) -> list[str]:
        return list(dict.fromkeys(dimension.label for dimension in self.everything()))

    def grid(self) -> list[Point]:
        return _grid(self.dimensions)

    def identity(self) -> dict[str, str]:
        """The values that must match on a resume."""
        fixed = {k: v for k, v in self.fixed.items() if k not in NOT_SETTINGS}
        return {
            "the method": access.name(self.base),
            "the code of the members": code_digest([fixed, *(d.values for d in self.everything())]),
            **{f"the parameter {name}": json.dumps(to_spec(v)) for name, v in fixed.items()},
            **{f"the space of {d.label}": _described(d.distribution) for d in self.everything()},
        }


def methods_in(written: Any) -> dict[str, Any]:
    """The methods that a space chooses from, each with its own space or None."""
    given = written.get(METHOD, []) if isinstance(written, Mapping) else []
    if isinstance(given, Mapping) and "choices" in given:
        given = given["choices"]
    names = given if isinstance(given, Mapping | list | tuple) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError("In the space, method takes names, as in [cobc, tri-training].")
    branches = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
    for name, branch in branches.items():
        if not isinstance(branch, Mapping | None):
            raise InputError(f"In the space, {name} must map its parameters to ranges or choices.")
    return branches


def _parse(
    written: Mapping[str, Any], prefix: str, cls: Class | None, trust: bool
) -> list[Dimension]:
    if cls:
        require_known(map(str, written), [cls])
    return [_dimension(prefix, name, spec, cls, trust) for name, spec in written.items()]


def _dimension(prefix: str, name: str, spec: Any, cls: Class | None, trust: bool) -> Dimension:
    label = prefix + name
    if name in NOT_SETTINGS:
        raise InputError(f"{name} has no effect on a score, so it cannot be searched.")
    if isinstance(spec, Mapping) and set(spec) == {"choices"}:
        spec = spec["choices"]
    if isinstance(spec, range | np.ndarray):
        spec = np.asarray(spec).tolist()
    if hasattr(spec, "rvs") or isinstance(spec, BaseDistribution | set):
        raise InputError(f"In the space, write {label} as a list, or as a dict of low and high.")
    if not isinstance(spec, Mapping) or "class" in spec:
        return _choices(label, name, spec if isinstance(spec, list | tuple) else [spec], trust)
    if not spec or not all(isinstance(branch, Mapping | None) for branch in spec.values()):
        return Dimension(label, name, _range(label, spec), stepped="step" in spec)
    dimension = _choices(label, name, list(spec), trust)
    pairs = zip(dimension.values, spec.values(), strict=True)
    below = {key: _parse(branch or {}, f"{prefix}{key}.", cls, trust) for key, branch in pairs}
    return replace(dimension, below=below)


def _choices(label: str, name: str, given: Sequence[Any], trust: bool) -> Dimension:
    if not given:
        raise InputError(f"In the space, {label} has no choices.")
    given = [item.item() if isinstance(item, np.generic) else item for item in given]
    values = [from_spec(item, trust) for item in given]
    keys: list[Any] = list(map(_key, values))
    if len(set(keys)) < len(keys):  # to Optuna 1, 1.0 and True are one choice
        keys = distinct(list(map(str, keys)))
    distribution = CategoricalDistribution(keys)
    return Dimension(label, name, distribution, dict(zip(keys, values, strict=True)))


def _key(value: Any) -> Any:
    return value if isinstance(value, str | int | float | None) else _spelled(value)


def _is_same(value: Any, spec: Any) -> bool:
    return json.dumps(to_spec(value)) == json.dumps(spec)  # so 1 differs from 1.0 and True


def _spelled(value: Any) -> str:
    def spell(spec: Any) -> str:
        if isinstance(spec, list):
            return f"[{', '.join(map(spell, spec))}]"
        if not isinstance(spec, dict):
            return str(spec)
        name, params = (spec["class"], spec["params"]) if "class" in spec else ("dict", spec)
        inside = ", ".join(f"{key}={spell(item)}" for key, item in params.items())
        return f"{name.rpartition('.')[2]}({inside})"

    return spell(to_spec(value))


def _range(label: str, spec: Mapping[str, Any]) -> BaseDistribution:
    numbers: list[Any] = [spec.get("low"), spec.get("high")]
    numbers += [spec["step"]] if "step" in spec else []
    sound = all(
        isinstance(n, Real) and not isinstance(n, bool) and math.isfinite(n) for n in numbers
    )
    log = spec.get("log", False)
    if not sound or not isinstance(log, bool) or set(spec) - {"low", "high", "log", "step"}:
        raise InputError(
            f"In the space, write {label} as a list of choices, or as a range such as "
            f"{{low: 1, high: 9}} with perhaps a step or log: true. It is {dict(spec)}."
        )
    low, high, *step = numbers
    faults = {
        "low is above high": low > high,
        "a log scale needs low above 0": log and low <= 0,
        "a log scale takes no step": log and step,
        "the step must be above 0": step and step[0] <= 0,
    }
    for fault in (fault for fault, found in faults.items() if found):
        raise InputError(f"In the space of {label}, {fault}.")
    if all(isinstance(number, Integral) for number in numbers):
        return IntDistribution(low, high, log, *step)
    return FloatDistribution(low, high, log, *step)


def _described(distribution: Any) -> str:
    if isinstance(distribution, CategoricalDistribution):
        return str(list(distribution.choices))
    step = "" if distribution.step is None else f" by {distribution.step}"
    return f"{distribution.low} to {distribution.high}{' (log)' if distribution.log else step}"


def _grid(dimensions: list[Dimension]) -> list[Point]:
    axes = [
        [{d.label: value} | rest for value in d.grid() for rest in _grid(d.below.get(value, []))]
        for d in dimensions
    ]
    _require_small(math.prod(map(len, axes)))
    return [{k: v for part in parts for k, v in part.items()} for parts in itertools.product(*axes)]


def _require_small(points: int) -> None:
    if points > MAX_GRID:
        raise InputError(
            f"The grid has {points:,} points, past the limit of {MAX_GRID:,}. Use larger steps, "
            "or the tpe or random sampler."
        )
