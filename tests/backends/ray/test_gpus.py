"""Requests for GPUs, on an embedded Ray with a logical card."""

import os

import pytest
import ray

import raysl
from raysl.backends.open import open_backend
from raysl.backends.ray import embedded, session
from raysl.core import devices


def seen(_):
    share = ray.get_runtime_context().get_assigned_resources().get("GPU", 0)
    return share, devices.may_use_gpu, share and os.environ["CUDA_VISIBLE_DEVICES"]


@pytest.fixture
def cards(request, monkeypatch):
    session.disconnect()
    monkeypatch.setattr(embedded, "count_gpus", lambda: request.param)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    yield
    session.disconnect()


@pytest.mark.parametrize("cards", [1], indirect=True)
def test_only_embedding_tasks_get_a_share_of_the_card(cards):
    for gpus, share, expected in (None, 0.25, (0.25, True, "3")), (None, 0, None), (0, 1, None):
        with open_backend(raysl.RayOptions(cpus=2, gpus=gpus)) as backend:
            found = set(backend.map(seen, range(4), accelerated=share))
        assert found == {expected or (0, False, 0)}


@pytest.mark.parametrize("cards", [0], indirect=True)
def test_a_machine_without_a_card_says_so_at_once(cards):
    with (
        open_backend(raysl.RayOptions(cpus=1, gpus=1)) as backend,
        pytest.raises(raysl.InputError, match="no NVIDIA GPU"),
    ):
        list(backend.map(seen, range(1), accelerated=1))
