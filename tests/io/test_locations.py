import errno
import os
import pickle

import pytest

from raysl import InputError, RunError
from raysl.io.listing import list_files
from raysl.io.locations import Location, redact


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    return (
        Location.of(tmp_path) if request.param == "disk" else request.getfixturevalue("s3").folder()
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://KEY:se/cr+et@bucket/a", "s3://bucket/a"),
        ("at 'postgresql://me:pw@db:5432/x' now", "at 'postgresql://db:5432/x' now"),
        ("https://token@host/a", "https://host/a"),
        (
            "s3://b/a?region=r&secret_key=x&access_key=y&scheme=http",
            "s3://b/a?region=r&scheme=http",
        ),
        ("abfs://box@me.dfs.core.windows.net/a?sig=x", "abfs://box@me.dfs.core.windows.net/a"),
        ("http://host:8265/a@b", "http://host:8265/a@b"),
        ("s3://b/part-?.parquet", "s3://b/part-?.parquet"),
        ("/home/me@work/key=3", "/home/me@work/key=3"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown


def test_paths_are_absolute_and_uris_keep_their_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location.of("a b/../c d") == Location.of((tmp_path / "c d").as_uri())
    file = Location.of("s3://KEY:se/cret@bucket/runs/?region=r") / "model"
    assert (str(file), file.name, str(file.parent)) == (
        "s3://bucket/runs/model",
        "model",
        "s3://bucket/runs",
    )
    assert "cret" not in repr(file)
    assert Location.of(file.uri) == pickle.loads(pickle.dumps(file)) == file


def test_a_write_is_all_or_nothing(folder):
    file = folder / "deep" / "ü x.bin"
    file.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), file.writing() as sink:
        sink.write(b"half")
        sink.flush()
        assert file.read_bytes() == b"old"
        raise KeyboardInterrupt
    assert file.read_bytes() == b"old"
    assert [entry for entry, _ in file.parent.entries()] == [file]
    file.delete()
    file.delete()
    with pytest.raises(InputError, match=r"x\.bin does not exist"):
        file.read_bytes()


def test_a_full_disk_is_not_the_users_mistake_but_a_wrong_path_is(tmp_path):
    file = Location.of(tmp_path / "file")
    file.write_bytes(b"old")
    with pytest.raises(RunError, match="file: the disk is full"), file.writing():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with pytest.raises(InputError, match="Cannot write"):
        (file / "below").write_bytes(b"")


def test_folders_and_globs(folder):
    data = ["_k=1/e.csv", "a.parquet", "b/c.parquet", "b/d/000000_0", "b[1].csv"]
    for name in [*data, "_SUCCESS", ".a.parquet.crc", "_temporary/x.parquet", "README.md"]:
        (folder / name).write_bytes(b"x")

    def found(source):
        return [file.path[len(folder.path) + 1 :] for file, _ in list_files(source)]

    assert found(folder) == found(folder / "*") == found(folder / "**") == data
    assert found(folder / "?.parquet") == ["a.parquet"]
    assert found(folder / "**/*.parquet") == ["a.parquet", "b/c.parquet"]
    assert found(folder / "[b]") == ["b/c.parquet", "b/d/000000_0"]
    assert found(folder / "b[1].csv") == ["b[1].csv"]
    for name, problem in [("*.json", "no data files"), ("absent", "absent does not exist")]:
        with pytest.raises(InputError, match=problem):
            list_files(folder / name)
