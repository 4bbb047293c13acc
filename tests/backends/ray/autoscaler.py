"""Ray's own autoscaler, with its fake provider and nodes that stay on loopback."""

import runpy
from contextlib import ExitStack

from ray.autoscaler._private import util

from raysl.backends.ray import embedded

if __name__ == "__main__":
    embedded.trim(ExitStack())
    util._get_default_config = lambda provider: {}  # Ray's wheel has none for this provider
    runpy.run_module("ray.autoscaler.v2.monitor", run_name="__main__")
