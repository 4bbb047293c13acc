"""The shares of the classes in a source, estimated with the help of checked rows."""

from __future__ import annotations

import numpy as np

from raysl.ensemble import promises
from raysl.workflows.predict.checked import Checked

LISTED = 30


def share_lines(checked: Checked) -> list[str]:
    """A blank could be of any class, so it widens every interval."""
    assert checked.model.classes is not None and checked.source_outputs is not None
    names, extra = [*checked.model.classes.tolist(), *checked.new_classes], len(checked.new_classes)
    mean, output = checked.source_outputs.mean(axis=0), checked.outputs
    output, mean = np.pad(output, [(0, 0), (0, extra)]), np.pad(mean, (0, extra))
    if not checked.is_of_source:  # the source's mean says nothing of rows from elsewhere
        mean, output = 0 * mean, 0 * output
    shares = promises.class_shares(mean, output, checked.y, checked.n_deleted)
    of = "" if checked.is_of_source else ", among rows like the checked ones"
    kind = "tags" if checked.model.tag_form else "classes"
    kind = f"{LISTED} commonest {kind}" if len(names) > LISTED else kind
    lines = [f"Estimated shares of the {kind} (95% interval){of}:"]
    return lines + [
        "  {}: {:.1%} ({:.1%} to {:.1%})".format(names[k], *shares[k])
        + ", which the model lacks" * bool(k >= len(names) - extra)
        for k in np.argsort(-shares[:, 0], kind="stable")[:LISTED]
    ]
