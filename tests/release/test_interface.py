"""A program or script written against the first release still runs."""

import json
from operator import attrgetter

import numpy as np
import pytest
from sklearn.datasets import load_digits

import raysl
from raysl.cli.main import program
from tests.release.cases import SAMPLES, flags, signature

FUNCTIONS = json.loads((SAMPLES / "functions.json").read_text())
COMMANDS = json.loads((SAMPLES / "commands.json").read_text())


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "." not in name])
def test_public_names_keep_their_parameters_order_and_defaults(name):
    assert name in raysl.__all__
    assert hasattr(raysl, name)
    for path, before in FUNCTIONS.items():
        if path.partition(".")[0] != name or before is None:
            continue
        now = signature(attrgetter(path)(raysl))
        positional = [p for p in before if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(positional)] == positional, path
        defaults = {p[0]: p[2] for p in now}
        assert {p[0]: p[2] for p in before}.items() <= defaults.items(), path
        added = [p for p in now if p[0] not in {q[0] for q in before}]
        assert all(p[2] is not None or p[1].startswith("VAR_") for p in added), path


def test_errors_keep_their_base_classes():
    assert issubclass(raysl.InputError, ValueError)
    assert issubclass(raysl.RunError, RuntimeError)
    assert issubclass(raysl.RayslWarning, UserWarning)


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_keep_their_flags(name):
    now = flags(program.get_command(None, name))
    for flag, before in COMMANDS[name].items():
        after = now.pop(flag)
        assert after["values"] in (before["values"], -1), flag
        assert after["repeats"] >= before["repeats"], flag
        assert after["required"] <= before["required"], flag
        if after["choices"]:
            assert set(after["choices"]) >= set(before["choices"]) != set(), flag
    assert not [flag for flag, added in now.items() if added["required"]]


def test_the_method_that_its_manual_taught_runs():
    from raysl.core.rows import Picks
    from raysl.methods.growing import Growing

    class Trusting(Growing):
        def step(self, state, context):
            rows = context.draw(self.growth, "rows", exclude=state.picks.rows.ids)
            output = context.predict(self.model(state).predict, rows.X)
            new = Picks(rows, np.full(len(rows), -1), output.argmax(axis=1), output.max(axis=1))
            return self.grow(state, new, context)

    class TrustingClassifier(raysl.CoBCClassifier):
        def _method(self, data):
            cobc = super()._method(data)
            return Trusting(cobc.roster, cobc.max_iter, cobc.pool_size, cobc.growth)

    X, y = load_digits(return_X_y=True)
    model = TrustingClassifier(max_iter=2, growth=20).fit(X[:100], y[:100], X[100:])
    assert len(model.pseudo_labels_) == 40
