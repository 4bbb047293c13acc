"""A program or script written against a release still runs."""

import json
from operator import attrgetter

import raysl
from raysl.cli.main import program
from tests.release.cases import flags, signature

CHANGED_DEFAULTS = {("sweep", "parallel"), ("sweep", "sampler")}  # the changelog has the step


def test_public_names_keep_their_parameters_order_and_defaults(release):
    for path, before in json.loads((release / "functions.json").read_text()).items():
        assert path.partition(".")[0] in raysl.__all__
        if before is None:
            continue
        now = signature(attrgetter(path)(raysl))
        positional = [p for p in before if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(positional)] == positional, path
        defaults = {p[0]: p[2] for p in now}
        kept = {p[0]: p[2] for p in before if (path, p[0]) not in CHANGED_DEFAULTS}
        assert kept.items() <= defaults.items(), path
        added = [p for p in now if p[0] not in {q[0] for q in before}]
        assert all(p[2] is not None or p[1].startswith("VAR_") for p in added), path


def test_errors_keep_their_base_classes():
    assert issubclass(raysl.InputError, ValueError)
    assert issubclass(raysl.RunError, RuntimeError)
    assert issubclass(raysl.RayslWarning, UserWarning)


def test_commands_keep_their_flags(release):
    for name, released in json.loads((release / "commands.json").read_text()).items():
        now = flags(program.get_command(None, name))
        for flag, before in released.items():
            after = now.pop(flag)
            assert after["values"] in (before["values"], -1), flag
            assert after["repeats"] >= before["repeats"], flag
            assert after["required"] <= before["required"], flag
            if after["choices"]:
                assert set(after["choices"]) >= set(before["choices"]) != set(), flag
        assert not [flag for flag, added in now.items() if added["required"]]
