from raysl.backends.local import LocalBackend
from raysl.core import clock


def test_the_path_is_the_longest_chain_and_the_work_is_everything(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock.time, "process_time", lambda: now[0])

    def spend(seconds):
        now[0] += seconds

    backend = LocalBackend()
    with clock.running(clock.Clock()) as spent:
        spend(1)
        shared = backend.strands.begin(lambda: list(backend.map(spend, [10, 20])))
        after = backend.strands.begin(lambda: (shared.result(), list(backend.map(spend, [3, 4]))))
        beside = backend.strands.begin(lambda: list(backend.map(spend, [15])))
        for strand in beside, after:
            strand.result()
        spend(2)
    assert spent.totals() == {"work": 55, "critical_path": 1 + 20 + 4 + 2}
    assert (spent.driver, after.clock.alone) == (3, 7)
