"""An S3 server that answers "503 SlowDown" for a while."""

import time

import pandas as pd
import pytest
from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Server

from raysl import RunError
from raysl.data.pool.parquet_files import parquet_errors
from raysl.io.locations import Location

FIT = "fit --labeled labeled.csv --target digit --id id --method em --out run"


@pytest.mark.slow
def test_predict_outlasts_throttling(cli, digits, s3, monkeypatch):
    (pool := s3.folder() / "pool.parquet").upload("pool.parquet")
    cli(*FIT.split())
    answer, reads = Server.__call__, []

    def throttled(server, request, respond):
        if request["REQUEST_METHOD"] == "GET" and request["PATH_INFO"].endswith(pool.path):
            reads.append(time.monotonic())
            if len(reads) > 1 and reads[-1] < reads[1] + 8:  # pyarrow alone gives up after 6 s
                respond("503 Slow Down", [("Content-Type", "application/xml")])
                return [b"<Error><Code>SlowDown</Code><Message>Slow down.</Message></Error>"]
        return answer(server, request, respond)

    monkeypatch.setattr(Server, "__call__", throttled)
    cli("predict", "run", pool.uri, "--out", "there.csv")
    cli("predict", "run", "pool.parquet", "--out", "here.csv")
    assert len(reads) > 8
    pd.testing.assert_frame_equal(pd.read_csv("there.csv"), pd.read_csv("here.csv"))


def test_a_store_that_keeps_failing_is_not_called_a_damaged_file():
    file = Location.of("s3://bucket/a.parquet")
    with pytest.raises(RunError, match=r"store kept failing.*--resume"), parquet_errors(file):
        raise OSError("AWS Error SLOW_DOWN during GetObject operation: Slow down.")
