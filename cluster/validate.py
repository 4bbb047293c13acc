"""Check the KubeRay files here against KubeRay's schemas.

    python cluster/validate.py SCHEMAS

SCHEMAS is a folder with the ``openAPIV3Schema`` of each resource as gzipped JSON:
kuberay-rayclusters-v1.json.gz and kuberay-rayjobs-v1.json.gz.
"""

from __future__ import annotations

import gzip
import json
import sys
from pathlib import Path
from typing import Any

import jsonschema
import yaml


def strict(schema: Any) -> Any:
    """Kubernetes drops unknown keys in silence. Make them errors."""
    if not isinstance(schema, dict):
        return schema
    schema = {key: strict(value) for key, value in schema.items()}
    lists_keys = schema.get("type") == "object" and "properties" in schema
    if lists_keys and not schema.get("x-kubernetes-preserve-unknown-fields"):
        schema["additionalProperties"] = False
    return schema


def faults(file: Path, schemas: Path) -> list[str]:
    resource = yaml.safe_load(file.read_text())
    packed = schemas / f"kuberay-{resource['kind'].lower()}s-v1.json.gz"
    schema = strict(json.loads(gzip.decompress(packed.read_bytes())))
    errors = jsonschema.Draft4Validator(schema).iter_errors(resource)
    return [f"{file.name}: {error.json_path}: {error.message}" for error in errors]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    files = [Path(__file__).with_name(name) for name in ("raycluster.yaml", "rayjob.yaml")]
    if found := [fault for file in files for fault in faults(file, Path(sys.argv[1]))]:
        sys.exit("\n".join(found))
    print(f"{' and '.join(file.name for file in files)} fit KubeRay's schemas.")
