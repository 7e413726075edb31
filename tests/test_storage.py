"""Writing files, and the limits of the machine."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bcmr.runtime import limits, storage


def write(path, data):
    with storage.write_atomically(str(path)) as file:
        file.write(data)


def test_a_named_pipe_is_written_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "labels.csv")
    with ThreadPoolExecutor() as pool, open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        pool.submit(write, pipe, b"label").result()
        assert reader.read() == b"label"
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_a_link_is_followed_and_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write(tmp_path / "link", b"label")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_bytes() == b"label"


def test_a_killed_writers_file_goes_and_a_live_ones_stays(tmp_path):
    path = tmp_path / "labels[1].csv"
    code = "import os, sys; from bcmr.runtime import storage\nwith storage.write_atomically(sys.argv[1]): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 9
    [abandoned] = tmp_path.iterdir()
    with storage.write_atomically(str(path)) as slow:
        assert not abandoned.exists()
        write(path, b"quick")
        slow.write(b"slow")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"slow"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "600000000"}),
        ("0::/jobs/one", {"jobs/cpu.max": "200000 100000", "jobs/one/cpu.max": "max 100000"}
         | {"jobs/memory.max": "900000000", "jobs/one/memory.max": "600000000"}),
        ("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a", {"memory/memory.limit_in_bytes": "600000000"}
         | {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}),
    ],
)  # fmt: skip
def test_a_containers_limits_are_kept(membership, files, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    assert limits.usable_cores() == 64 and limits.usable_memory() > 600_000_000
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert (limits.usable_cores(), limits.usable_memory()) == (2, 600_000_000)
