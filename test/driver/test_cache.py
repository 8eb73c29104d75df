"""The disk cache holds native code: it trusts only what its owner wrote, and no fault of it costs more than time."""

import multiprocessing
import os
import resource
import stat
from dataclasses import replace

import numpy as np
import pytest

from ptoc.dialects.parsing import parse
from ptoc.driver import Target, cache
from ptoc.driver.cache import Cache
from ptoc.driver.native import build_native
from ptoc.runtime.cpu import Machine
from support.cann.kernels import ADD, ones_and_zeros


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ptoc" / "cache"


def fetch(folder, key, made, **options):
    return Cache(folder, **options).remembered([key], lambda: made)


def test_an_entry_is_made_once_for_each_key(folder):
    assert [fetch(folder, key, made) for key, made in (("a", b"1"), ("b", b"2"), ("a", b"3"))] == [b"1", b"2", b"1"]


def test_it_is_private_whatever_the_umask(folder):
    before = os.umask(0)
    try:
        fetch(folder, "a", b"1")
    finally:
        os.umask(before)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder.parent, folder, *folder.iterdir())]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.write_bytes(entry.read_bytes()[:-1]),
        lambda entry: entry.write_bytes(entry.read_bytes()[:-1] + b"!"),
        lambda entry: entry.write_bytes(b""),
        lambda entry: entry.chmod(0o666),
        lambda entry: entry.symlink_to(entry.rename(entry.parent.with_name("elsewhere"))),
        lambda entry: (entry.unlink(), os.mkfifo(entry)),
    ],
    ids=["cut short", "changed", "emptied", "writable by others", "a link", "a pipe"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    fetch(folder, "a", b"first")
    damage(*folder.iterdir())
    assert [fetch(folder, "a", made) for made in (b"second", b"third")] == [b"second", b"second"]


def test_an_entry_under_another_name_is_refused(folder):
    fetch(folder, "a", b"1")
    (first,) = folder.iterdir()
    fetch(folder, "b", b"2")
    (second,) = set(folder.iterdir()) - {first}
    first.replace(second)
    assert fetch(folder, "b", b"3") == b"3"


def test_a_folder_that_others_can_write_is_not_used(folder):
    fetch(folder, "a", b"1")
    folder.chmod(0o777)
    assert [fetch(folder, "a", b"2"), fetch(folder, "b", b"3"), len(list(folder.iterdir()))] == [b"2", b"3", 1]


def test_another_users_folder_is_not_used(folder, monkeypatch):
    fetch(folder, "a", b"1")
    monkeypatch.setattr("os.geteuid", lambda: folder.stat().st_uid + 1)
    assert fetch(folder, "a", b"2") == b"2"


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert fetch(tmp_path / "file" / "cache", "a", b"1") == b"1"


def test_a_read_only_folder_still_serves(folder, monkeypatch):
    def refuse(*_):
        raise OSError(30, "Read-only file system")

    fetch(folder, "a", b"1")
    # Permissions would not stop root.
    monkeypatch.setattr("os.utime", refuse)
    monkeypatch.setattr(
        "os.open", lambda path, flags, *_, real=os.open: (refuse if flags & os.O_CREAT else real)(path, flags)
    )
    assert [fetch(folder, "a", b"2"), fetch(folder, "b", b"3")] == [b"1", b"3"]


def _with_a_full_disk(folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    assert fetch(folder, "a", bytes(100_000)) == bytes(100_000)


def _filling(folder):
    for turn in range(150):
        made = bytes([turn % 12]) * 5000
        assert fetch(folder, str(turn % 12), made, max_bytes=40_000) == made


def _exit_codes(work, folder, count):
    processes = [multiprocessing.get_context("fork").Process(target=work, args=[folder]) for _ in range(count)]
    for step in ("start", "join"):
        for process in processes:
            getattr(process, step)()
    return [process.exitcode for process in processes]


def test_a_full_disk_leaves_no_part_of_an_entry(folder):
    assert _exit_codes(_with_a_full_disk, folder, 1) == [0]
    assert list(folder.iterdir()) == []


def test_eight_processes_may_fill_it_at_once(folder):
    assert _exit_codes(_filling, folder, 8) == [0] * 8
    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 40_000


def test_the_least_recently_used_entries_go_first(folder):
    for key in "abc":
        fetch(folder, key, bytes(1000), max_bytes=3500)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    for key in "acd":
        fetch(folder, key, bytes(1000), max_bytes=3500)
    assert [len(fetch(folder, key, b"")) for key in "abcd"] == [1000, 0, 1000, 1000]


def test_another_installation_has_its_own_entries(folder, monkeypatch):
    fetch(folder, "a", b"1")
    monkeypatch.setattr("sys.version", "3.99")
    monkeypatch.setattr(cache, "_installation", cache._installation.__wrapped__)
    assert fetch(folder, "a", b"2") == b"2"


def test_native_code_is_keyed_on_the_cpus_features(folder, monkeypatch):
    monkeypatch.setattr(cache, "_users_cache", lambda: Cache(folder))
    host, counts = Machine.host(), []
    for machine in (host, host, replace(host, features="")):
        build_native(parse(ADD), Target("cpu"), "add", machine)(*(arguments := ones_and_zeros(5)))
        np.testing.assert_array_equal(arguments[2], 2)
        counts.append(len(list(folder.iterdir())))
    assert counts[0] == counts[1] < counts[2]
