import hashlib
import os

import pytest

from groundflow.cache import digests
from groundflow.cache.digests import Digests, listing_digest, read_unchanged
from groundflow.errors import UserError
from tests.project import wait_for


def rewrite(path, content):
    """With the old mtime, and, on a file system with a coarse clock, no sooner than that clock shows it."""
    before = path.stat()

    def written():
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return path.stat().st_ctime_ns != before.st_ctime_ns

    wait_for(written)


def test_a_digest_is_remembered_until_the_bytes_change(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "CLOCK_STEP_NS", -1_000_000_000)
    file, remembered = tmp_path / "file", Digests(tmp_path / "memo")
    file.write_bytes(b"one")
    assert remembered.of(file) == hashlib.sha256(b"one").hexdigest()
    with monkeypatch.context() as unreadable:
        unreadable.delattr(digests, "sha256_file")
        assert remembered.of(file) == hashlib.sha256(b"one").hexdigest()
    rewrite(file, b"two")
    assert remembered.of(file) == hashlib.sha256(b"two").hexdigest()


def test_a_file_that_could_still_change_unseen_is_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "CLOCK_STEP_NS", 10**12)
    (tmp_path / "file").write_bytes(b"one")
    Digests(tmp_path / "memo").of(tmp_path / "file")
    assert not (tmp_path / "memo").exists()


def test_a_listing_sees_through_links_and_not_into_skipped_folders(tmp_path):
    images, elsewhere = tmp_path / "images", tmp_path / "elsewhere"
    for folder in (images / "store", elsewhere):
        folder.mkdir(parents=True)
    (elsewhere / "a.png").write_bytes(b"one")
    for name, target in {"linked": elsewhere, "loop": images, "broken": tmp_path / "none"}.items():
        (images / name).symlink_to(target)
    before = listing_digest(images, skip=[images / "store"])
    (images / "store" / "entry").touch()
    assert listing_digest(images, skip=[images / "store"]) == before
    rewrite(elsewhere / "a.png", b"two")
    assert listing_digest(images, skip=[images / "store"]) != before


def test_a_file_that_changed_since_it_was_verified_is_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(b"two")
    with pytest.raises(UserError, match="changed or vanished"):
        read_unchanged(tmp_path / "a.png", hashlib.sha256(b"one").hexdigest())
