import contextlib
import errno
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
import zstandard

import bcmr
from bcmr import BcmrError
from bcmr.corpus import streams
from bcmr.count import sentence_counts
from bcmr.engine import budget, scheduler
from bcmr.patterns.method import Counting, Method
from tests.conftest import COMMAND, digest, run
from tools.corpora import made_up_rows
from tools.data import write_rows
from tools.kill_training import kill_and_resume


@pytest.fixture
def shards(tmp_path):
    return tmp_path / "shards"


@pytest.fixture(scope="module")
def large_corpus(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("large") / "reviews.jsonl", made_up_rows(80_000))


def versions(shards, pattern="*/*.shard"):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in (shards / "bcmr-work").glob(pattern)}


def test_a_second_run_reuses_every_stage(train, corpus, model, shards):
    train(corpus, shards=shards)
    before = versions(shards)
    assert digest(train(corpus, shards=shards)) == digest(model)
    assert versions(shards) == before
    with zstandard.open(next(iter(before))) as standard:
        assert standard.read()


def test_only_changed_files_are_scanned_and_stale_work_goes(train, rows, shards, tmp_path):
    (tmp_path / "in").mkdir()
    shards.mkdir()
    (shards / "mine.txt").write_text("keep me")
    steady, changing = write_rows(tmp_path / "in/a.jsonl", rows[:300]), tmp_path / "in/b.jsonl"
    train(steady, shards=shards)
    scanned = versions(shards, "scan-*/*.shard")

    def overwrite_in_disguise():
        status = changing.stat()
        changing.write_bytes(changing.read_bytes().replace(b"dirty", b"dusty"))
        os.utime(changing, ns=(status.st_atime_ns, status.st_mtime_ns))

    digests = set()
    for change in (lambda: write_rows(changing, rows[200:600]), overwrite_in_disguise, changing.unlink):
        change()
        digests.add(resumed := digest(train(tmp_path / "in", shards=shards)))
        assert resumed == digest(train(tmp_path / "in"))
        assert scanned.items() <= versions(shards).items()
        assert len(versions(shards, "*-*")) == len(list((tmp_path / "in").iterdir())) + 1
    assert len(digests) == 3 and (shards / "mine.txt").exists()


@pytest.mark.parametrize(
    "change", [{"method": Method(counting=Counting(min_count=9))}, {"positive": 5}, {"text_column": "title"}]
)
def test_a_changed_setting_reuses_nothing_stale(change, train, rows, shards, tmp_path):
    path = write_rows(tmp_path / "in.jsonl", ({**row, "title": row["text"][:30]} for row in rows[:300]))
    first = digest(train(path, shards=shards))
    assert digest(train(path, shards=shards, **change)) == digest(train(path, **change)) != first


def test_damaged_shards_are_rebuilt(train, corpus, model, shards, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 20_000)
    train(corpus, shards=shards)
    generator = random.Random(0)
    for share in (0.3, 1):
        for path in versions(shards):
            data = bytearray(path.read_bytes())
            data[generator.randrange(len(data))] ^= 4
            if generator.random() < share:
                path.write_bytes(generator.choice([data, data[:-9], b""]))
        assert digest(train(corpus, shards=shards)) == digest(model)


def test_a_whole_shard_in_the_wrong_place_is_rebuilt(train, corpus, model, shards, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 20_000)
    train(corpus, shards=shards)
    [folder] = shards.glob("*/scan-*")
    (folder / "1.shard").write_bytes((folder / "0.shard").read_bytes())
    [later] = shards.glob("*/run-*")
    shutil.rmtree(later)
    assert digest(train(corpus, shards=shards)) == digest(model)


def test_a_full_disk_under_the_model_is_not_blamed_on_the_shards(train, corpus, shards, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(BcmrError, match=r"The disk is full.* with -o") as raised:
        train(corpus, shards=shards)
    assert str(shards) not in str(raised.value)


def test_files_and_tasks_grow_with_blocks_plus_partitions(train, rows, shards, tmp_path, tiny_buffers):
    counts = []
    for size in (100, 200):
        train(write_rows(tmp_path / "in.jsonl", rows[:size]), shards=shards)
        counts.append(len(versions(shards)))
    assert 40 < counts[0] < counts[1] < 2.3 * counts[0]


def test_a_huge_group_runs_alone_or_is_refused(train, corpus, model, monkeypatch, shards):
    monkeypatch.setattr(sentence_counts, "_FIXED_BYTES", 5 * 10**8)
    monkeypatch.setattr(scheduler, "local_budget", lambda *_: budget.Budget(2, 10**8, 10**9))
    assert digest(train(corpus, shards=shards)) == digest(model) and versions(shards, "*/*alone*")
    monkeypatch.setattr(scheduler, "local_budget", lambda *_: budget.Budget(2, 10**8, 2 * 10**8))
    with pytest.raises(BcmrError, match="Raise --memory"):
        train(corpus)


def test_killed_runs_resume(large_corpus, tmp_path):
    assert kill_and_resume(large_corpus, tmp_path, kills=3).total() == 3


def test_a_full_disk_is_named_and_loses_nothing(corpus, large_corpus, model, shards, tmp_path):
    bcmr.train(corpus, tmp_path / "model")
    arguments = ("train", large_corpus, "-o", tmp_path / "model", "--shards", shards)
    full = run(*arguments, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert "The disk is full" in full.stderr and not list(shards.rglob("*.partial"))
    assert digest(bcmr.load(tmp_path / "model")) == digest(model)
    assert digest(bcmr.train(large_corpus, tmp_path / "model", shards=shards)) == digest(
        bcmr.train(large_corpus, tmp_path / "fresh")
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_scratch_space_is_removed(stop, corpus, large_corpus, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    options = {
        "env": {**os.environ, "TMPDIR": str(scratch)},
        "cwd": tmp_path,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    process = subprocess.Popen([*COMMAND, "train", large_corpus], stderr=subprocess.PIPE, text=True, **options)
    while not any(scratch.rglob("*.shard")) and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    if stop == signal.SIGKILL:  # only the next run can clean up
        run("train", corpus, **options)
    assert not list(scratch.iterdir())


def test_processes_give_the_same_digest_from_a_script_with_no_main_guard(corpus, model, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""
import sys
from bcmr.cli.main import main
print("started", file=sys.stderr)
sys.argv[1:] = ["train", {str(corpus)!r}, "--processes", "--workers", "2", "--json"]
main()
""")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["digest"] == digest(model) and done.stderr.count("started") == 1


def test_an_error_in_a_worker_process_and_its_death_reach_the_user(notes):
    with contextlib.closing(scheduler.local_runner(1, None, True, 0, notes)) as runner:
        assert runner.map("Asking", os.getpid, [()]) != [os.getpid()]
        with pytest.raises(BcmrError, match=r"^--workers must be at least 1, not 0\.$"):
            runner.map("Failing", budget.local_budget, [(0, None, False, None)])
        with pytest.raises(BcmrError, match="A worker process died"):
            runner.map("Dying", os._exit, [(1,)])


def test_processes_are_the_default_only_for_many_workers_much_input_and_enough_memory():
    assert budget.processes_should_win(32, "64GB", 10**10)
    for workers, memory, size in [(4, "64GB", 10**10), (32, "64GB", 10**7), (32, "6GB", 10**10)]:
        assert not budget.processes_should_win(workers, memory, size)


def test_worker_processes_do_not_outlive_a_killed_parent():
    code = """
import os, time
from bcmr.engine.scheduler import local_runner
from bcmr.runtime.progress import Progress
runner = local_runner(1, None, True, 0, Progress())
print(*runner.map("Asking", os.getpid, [()]), flush=True)
runner.map("Waiting", time.sleep, [(100,)])
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        parent.communicate(timeout=60)  # the worker shares the pipe, which ends only when it has gone too
