import io
import pickle
import random
from pathlib import Path

import pytest

from bgdask.errors import UsageError
from bgdask.io.files.location import locate


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return (
        locate(tmp_path / "folder") if request.param == "local" else request.getfixturevalue("s3")
    )


@pytest.mark.parametrize("name", ["plain", "a b", "[1] é 駐車場 'q' \"r\"", "50%25 #1?+&=~"])
def test_a_file_comes_back_under_its_own_name(folder, name):
    file = folder / name / name
    file.write_bytes(b"content")
    assert locate(str(file)) == pickle.loads(pickle.dumps(file)) == file
    assert (file.name, file.parent.parent) == (name, folder)
    assert file.read_bytes() == b"content"
    assert folder.names() == [name]
    assert list(folder.walk()) == [(file, file.stat())]
    file.move_to(folder / "other" / name)
    assert not file.exists()
    assert (folder / "other" / name).read_bytes() == b"content"


def test_files_and_folders_are_told_apart(folder):
    assert (folder.exists(), folder.names(), list(folder.walk())) == (False, [], [])
    (folder / "a/b").write_bytes(b"")
    assert [(folder / name).is_dir() for name in ("a", "a/b", "c")] == [True, False, False]
    assert [(folder / name).is_file() for name in ("a", "a/b", "c")] == [False, True, False]
    assert (folder / "a/b").open().read() == b""
    for reading in "read_bytes", "open", "stat":
        with pytest.raises(FileNotFoundError):
            getattr(folder / "c", reading)()


def test_only_one_creates_a_file(folder):
    (folder / "lock").create(b"first")
    with pytest.raises(FileExistsError):
        (folder / "lock").create(b"second")
    assert (folder / "lock").read_bytes() == b"first"
    assert folder.names() == ["lock"]


def test_deleting_a_tree_spares_a_name_that_starts_alike(folder):
    for name in "a/1", "a/b/2", "ab/3":
        (folder / name).write_bytes(b"x")
    for _ in range(2):
        (folder / "a").delete_tree()
        (folder / "a/1").delete()
    assert [file for file, _ in folder.walk()] == [folder / "ab/3"]


def test_reads_agree_with_a_file_in_memory(folder):
    chance = random.Random(0)
    content = chance.randbytes(1_000_000)
    file, twin = folder / "file", io.BytesIO(content)
    file.write_bytes(content)
    assert file.read_ranges([(5, 9), (900_000, 900_001)]) == [
        content[5:9],
        content[900_000:900_001],
    ]
    assert file.read_range(999_990, 2_000_000) == content[-10:]
    with file.open() as reader:
        for _ in range(100):
            move = chance.choice(
                [(0, 1), (10, 1), (-99, 2), (chance.randrange(1_100_000), 0), (7, 0)]
            )
            size = chance.choice([0, 1, 4096, 200_000, -1])
            assert reader.seek(*move) == twin.seek(*move)
            assert reader.read(size) == twin.read(size)


def test_paths_and_urls_have_one_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = str(tmp_path / "a b")
    for given in "a b/", Path("x/../a b"), (tmp_path / "a b").as_uri():
        assert str(locate(given)) == expected
    assert str(locate("S3://bucket//a/")) == "s3://bucket/a"


@pytest.mark.parametrize("url", ["s3://", "s3://name:secret@bucket/a", "ftp://name:secret@host/a"])
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError) as raised:
        locate(url)
    assert "secret" not in str(raised.value)
