"""The cluster definitions. cluster/validate.py checks the KubeRay ones against their schemas."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from raysl.backends import versions
from raysl.backends.options import CLUSTER_SETTINGS
from raysl.cli.submission.command_line import CommandLine

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def read(name):
    return yaml.safe_load((ROOT / "cluster" / name).read_text())


def test_the_aws_file_fits_rays_schema():
    from ray.autoscaler._private.util import validate_config

    config = read("aws.yaml")
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    *_, flag, settings = shlex.split(config["head_start_ray_commands"][-1])
    assert (flag, json.loads(settings)) == ("--system-config", CLUSTER_SETTINGS)
    assert "security_group" not in config["provider"]
    workers = config["available_node_types"]["spot"]["node_config"]
    assert workers["InstanceMarketOptions"] == {"MarketType": "spot"}


@pytest.mark.parametrize("name", ["raycluster.yaml", "rayjob.yaml"])
def test_kuberay_clusters_are_private_and_scale(name):
    spec = read(name)["spec"]
    spec = spec.get("rayClusterSpec", spec)
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert not spec["headGroupSpec"]["enableIngress"]
    assert spec["enableInTreeAutoscaling"]
    (settings,) = shlex.split(spec["headGroupSpec"]["rayStartParams"]["system-config"])
    assert json.loads(settings) == CLUSTER_SETTINGS
    assert f"ARG RAY={spec['rayVersion']}\n" in (ROOT / "cluster/Dockerfile").read_text()


def test_the_image_has_what_rays_launcher_needs():
    image = (ROOT / "cluster/Dockerfile").read_text()
    assert re.search(r"^ENV HOME=/home/ray$", image, re.M)
    assert {"openssh-client", "rsync"} <= set(image.split())


def test_the_ray_job_runs_a_real_command():
    words = read("rayjob.yaml")["spec"]["entrypoint"].split()
    assert CommandLine.parse(words[2:]).values["resume"]


def test_submit_knows_every_dependency():
    needed = {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"]}
    assert needed == {"ray", *versions.NUMERICAL, *versions.OTHERS}


def test_submit_knows_every_extra():
    for extra, lines in PROJECT["optional-dependencies"].items():
        needed = {re.match(r"[\w-]+", line)[0] for line in lines}
        assert extra == "dev" or needed <= {*versions.EXTRAS[extra]}
