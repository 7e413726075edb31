import itertools
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

import bcmr
from bcmr.corpus import streams
from bcmr.corpus.options import ReadOptions
from bcmr.count.prepare import Resources
from bcmr.engine import budget
from bcmr.patterns.method import Method
from bcmr.runtime import jit
from bcmr.runtime.progress import Progress
from bcmr.training import train as training
from tools.corpora import made_up_rows
from tools.data import write_rows

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ.pop("BCMR_MODEL", None)
COMMAND = [sys.executable, "-m", "bcmr"]


def run(*arguments, status=0, stdin="", **options):
    """The real command, in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", timeout=200, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(autouse=True)
def compiled():
    """Whatever an earlier test did to this thread's mode."""
    jit.expect()


@pytest.fixture
def cli(capfd):
    """The commands in this process, which is quicker. A BcmrError passes through."""
    from bcmr.cli.main import bcmr as group

    def invoke(*arguments):
        capfd.readouterr()
        group.main(list(map(str, arguments)), standalone_mode=False)
        sys.stdout.flush()
        return capfd.readouterr()

    return invoke


class Notes(Progress):
    def __init__(self):
        self.lines = []

    def note(self, message):
        self.lines.append(message)

    warn = note

    def __contains__(self, text):
        return any(text in line for line in self.lines)


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def train(tmp_path, notes):
    """Trains a counting model in a new folder. `method` overrides the method's constants."""
    numbers = itertools.count()

    def train_model(corpus, method=None, **keywords):
        resources = Resources(*(keywords.pop(name, None) for name in ("workers", "memory", "scheduler", "shards")))
        recipe = training.Recipe(rules=method or Method())
        return training.train(
            corpus, tmp_path / f"model-{next(numbers)}", recipe, ReadOptions.of(**keywords), resources, notes
        )

    return train_model


@pytest.fixture
def tiny_buffers(monkeypatch):
    """A few reviews then cross many blocks, tasks, key ranges and shards."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 700)
    monkeypatch.setattr(budget, "MAX_TASK_WORDS", 400)
    monkeypatch.setattr(budget, "_SMALL_TASK_WORDS", 20)


@pytest.fixture(params=["compiled", "interpreted"])
def both_ways(request, monkeypatch):
    """Call the result, after any training, to run kernels compiled or as plain Python."""

    def switch():
        jit.expect()
        if request.param == "interpreted":
            monkeypatch.setattr(jit, "INTERPRETED_BYTES", 1 << 60)
            jit.expect(0)

    return switch


@pytest.fixture(scope="session")
def rows():
    return made_up_rows(1500)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, rows):
    return write_rows(tmp_path_factory.mktemp("corpus") / "reviews.jsonl", rows)


@pytest.fixture(scope="session")
def model(tmp_path_factory, corpus):
    return bcmr.train(corpus, tmp_path_factory.mktemp("trained") / "model")


@pytest.fixture(scope="session")
def model_alone(tmp_path_factory, corpus):
    return bcmr.train(corpus, tmp_path_factory.mktemp("alone") / "model", from_scratch=True)


@pytest.fixture(scope="session")
def model_path(model):
    return model.generation.folder


def digest(model):
    return model.info()["digest"]


def pairs(rows):
    return [(row["text"], row["stars"]) for row in rows]
