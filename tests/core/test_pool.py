import pytest

from raysl.core.pool import MOST_SHARDS_A_TASK, in_tasks


@pytest.mark.parametrize("shards", [0, 1, 400, 4100, 100_000])
@pytest.mark.parametrize("cpus", [1, 64, 1000])
def test_tasks_hold_every_shard_in_order_and_fill_whole_waves(shards, cpus):
    tasks = in_tasks(range(shards), cpus)
    sizes = {len(task) for task in tasks}
    assert [shard for task in tasks for shard in task] == list(range(shards))
    assert len(tasks) == shards or len(tasks) % cpus == 0
    assert not sizes or 1 <= max(sizes) - 1 + (max(sizes) == 1) <= min(sizes) <= MOST_SHARDS_A_TASK
