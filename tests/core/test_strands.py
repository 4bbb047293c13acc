"""Strands without Ray: ``idle`` stands for a task that ends."""

from concurrent.futures import CancelledError

import pytest

from raysl.core.strands import Strands


def test_in_process_a_strand_runs_when_its_result_is_needed():
    strands, ran = Strands(), []
    first, second = (strands.begin(lambda name=name: ran.append(name)) for name in "ab")
    second.result()
    first.cancel()
    with pytest.raises(CancelledError):
        first.result()
    assert ran == ["b"]


def test_strands_give_way_when_they_wait():
    events = []
    strands = Strands(lambda poll: events.append("idle"))

    def work(name, idles):
        events.append(f"{name} starts")
        strands.wait(lambda: events.count("idle") >= idles)
        events.append(f"{name} ends")
        return name

    slow, quick = strands.begin(lambda: work("a", 2)), strands.begin(lambda: work("b", 1))
    assert strands.first([slow, quick]) is quick
    assert slow.result() == "a"
    assert events == ["a starts", "b starts", "idle", "b ends", "idle", "a ends"]


def test_cancelling_unwinds_a_strand_and_reaches_those_that_wait_for_it():
    strands, unwound = Strands(lambda poll: None), []

    def stuck():
        try:
            strands.wait(lambda: False)
        finally:
            unwound.append(True)

    first = strands.begin(stuck)
    waiter = strands.begin(first.result)
    strands.begin(first.cancel)
    with pytest.raises(CancelledError):
        waiter.result()
    unstarted = strands.begin(stuck)
    strands.cancel_all()
    assert unstarted.is_done
    assert unwound == [True]


def test_ctrl_c_in_a_strand_reaches_whoever_waits():
    def interrupted():
        raise KeyboardInterrupt

    strands = Strands(lambda poll: None)
    strands.begin(interrupted)
    with pytest.raises(KeyboardInterrupt):
        strands.begin(int).result()
