"""A plan as the figures that the user is given."""

from __future__ import annotations

from typing import Any

from raysl.workflows.plan.cost import Estimate, peak_bytes


def figures(estimate: Estimate) -> dict[str, Any]:
    likely = estimate.likely
    return {
        "cpu_seconds": round(likely.work, 1),
        "cpu_seconds_at_most": round(max(estimate.most.work, likely.work), 1),
        "peak_mb": round((peak_bytes() + estimate.more_bytes) / 2**20),
        "useful_cpus": max(round(likely.work / likely.path), 1),
        "notes": list(dict.fromkeys(estimate.notes)),
    }
