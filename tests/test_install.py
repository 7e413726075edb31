"""bcmr as users install it, away from this checkout. Its libraries come from the test environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import digest
from tools.data import write_rows

ROOT = Path(__file__).parents[1]


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def install(source, target):
    check(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        target,
        source,
    )
    return {
        path.relative_to(target): path.read_bytes()
        for path in (target / "bcmr").rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "bcmr", folder / "bcmr", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_a_wheel_and_a_git_url_work_from_a_read_only_place(source, corpus, rows, model, tmp_path):
    check(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    site = tmp_path / "site"
    files = install(next(tmp_path.glob("*.whl")), site)
    assert {Path("bcmr/py.typed"), Path("bcmr/report/page.html")} <= set(files) and not (site / "tools").exists()
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test"],
    ):
        check("git", *arguments, cwd=source)
    assert install(f"git+{source.as_uri()}", tmp_path / "from-git") == files

    check("chmod", "-R", "a-w", site)
    before = sorted(site.rglob("*"))
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site), "BCMR_CACHE": str(tmp_path / "cache")}}
    assert check(sys.executable, "-c", "import bcmr; print(bcmr.__file__)", **options).stdout.startswith(str(site))
    first = check(site / "bin/bcmr", "train", corpus, "--json", **options)
    assert json.loads(first.stdout)["digest"] == digest(model) and "Compiling" in first.stderr
    assert check(site / "bin/bcmr", "lookup", "The bed was awful.", **options).stdout.startswith("negative")

    compiled = sorted((tmp_path / "cache").rglob("*"))
    other = write_rows(
        tmp_path / "other.jsonl.zst",
        [*rows, {"text": " ".join(f"wörd{number}" for number in range(70_000)), "stars": 1}],
    )
    assert "Compiling" not in check(site / "bin/bcmr", "train", other, **options).stderr
    assert sorted((tmp_path / "cache").rglob("*")) == compiled and sorted(site.rglob("*")) == before
    check("chmod", "-R", "u+w", site)


def test_kernels_compile_with_no_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    code = "from bcmr.runtime import hashing, jit; import numpy; jit.expect();"
    code += "print(hashing.group_by(numpy.array([1, 0]), 2)[0])"
    assert (
        check(sys.executable, "-c", code, env={**os.environ, "BCMR_CACHE": str(tmp_path / "file/cache")}).stdout
        == "[1 0]\n"
    )
