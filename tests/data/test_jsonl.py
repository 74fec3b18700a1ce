import multiprocessing
import pickle
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundflow.data import jsonl
from groundflow.data.jsonl import IndexedJsonl, write_index, write_jsonl
from groundflow.errors import UserError


def indexed(folder, items):
    write_jsonl(folder / "a.jsonl", items)
    write_index(folder / "a.jsonl")
    return IndexedJsonl(folder / "a.jsonl", str)


@given(st.lists(st.text()), st.integers(1, 40))
def test_every_line_is_found_by_number(tmp_path_factory, items, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonl, "BLOCK", block)
        lines = indexed(tmp_path_factory.mktemp("index"), items)
    lines.check()
    assert [lines[number] for number in range(len(lines))] == list(pickle.loads(pickle.dumps(lines))) == items
    with pytest.raises(IndexError):
        lines[len(items)]


def test_the_index_is_guiaidx1(tmp_path):
    assert indexed(tmp_path, ["a", "bcd"]).index.read_bytes() == b"GUIAIDX1" + struct.pack("<4Q", 2, 10, 0, 4)


def test_forks_share_a_reader_that_is_already_open(tmp_path):
    lines = indexed(tmp_path, map(str, range(2000)))
    assert lines[-1] == "1999"

    def read_all():
        assert all(lines[number] == str(number) for number in range(2000))

    workers = [multiprocessing.get_context("fork").Process(target=read_all) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (b"GUI", "start with"),
        (b"GUIAIDX1" + struct.pack("<3Q", 2, 10, 0), "2 offsets"),
        (b"GUIAIDX1" + struct.pack("<4Q", 2, 11, 0, 4), "another size"),
        (b"GUIAIDX1" + struct.pack("<4Q", 2, 10, 0, 5), "starts of the lines"),
    ],
    ids=range(4),
)
def test_an_unsound_index_is_refused(tmp_path, index, cause):
    lines = indexed(tmp_path, ["a", "bcd"])
    lines.index.write_bytes(index)
    with pytest.raises(UserError, match=cause):
        IndexedJsonl(lines.path, str).check()
