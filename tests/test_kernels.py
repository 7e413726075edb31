"""The kernel decorator and its cache, on a tiny package in new processes."""

import os
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement

from bcmr.runtime import jit
from bcmr.runtime.kernel_cache import fingerprint

HELPERS = """
from bcmr.runtime.jit import helper
STEP = {step}
@helper
def inner(value):
    return value + STEP
@helper
def outer(value):
    return inner(value)
"""
KERNELS = """
import helpers
from bcmr.runtime import jit
@jit.kernel
def stepped(value):
    return helpers.outer(value)
@jit.kernel
def doubled(value):
    return 2 * value
jit.expect()
"""


def run(folder, code="print(stepped(1), doubled(1))", step=1, **variables):
    (folder / "helpers.py").write_text(HELPERS.format(step=step))
    (folder / "kernels.py").write_text(KERNELS)
    env = os.environ | {"BCMR_CACHE": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    command = [sys.executable, "-c", f"from kernels import *\n{code}"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def cached(folder, kernel):
    return {path: path.stat().st_ino for path in (folder / "cache").rglob(f"{kernel}-*")}


def test_only_what_changed_or_was_damaged_is_compiled_again(tmp_path):
    assert run(tmp_path) == "2 2"
    doubled = cached(tmp_path, "doubled")
    assert run(tmp_path, step=5) == "6 2"
    assert cached(tmp_path, "doubled") == doubled and len(cached(tmp_path, "stepped")) == 2

    for path in cached(tmp_path, "stepped"):
        path.write_bytes(path.read_bytes()[:500])
    [emptied] = doubled
    emptied.write_bytes(b"")
    assert run(tmp_path) == "2 2" and emptied.stat().st_size

    assert run(tmp_path, "print(doubled(1))", NUMBA_CPU_NAME="generic") == "2"
    assert len(cached(tmp_path, "doubled")) == 2, "another kind of processor has its own file"


def test_a_fingerprint_follows_tables_defaults_and_field_names_but_not_lines():
    def made(source, **names):
        names |= {"__name__": "made"}
        exec(source, names)
        return fingerprint(names["kernel"])

    source = "def kernel(at=0): return TABLE[at]"
    table = np.zeros(5000)
    changed = table.copy()
    changed[2500] = 1
    assert made(source, TABLE=table) == made(f"\n\n# moved\n{source}", TABLE=table, UNUSED=1)
    assert made(source, TABLE=table) != made(source, TABLE=changed)
    assert made(source, TABLE=table) != made(source.replace("=0", "=1"), TABLE=table)
    source = "import collections; Pair = collections.namedtuple('Pair', '{}')\ndef kernel(): return Pair(1, 2).a"
    assert made(source.format("a b")) != made(source.format("b a"))


def test_a_child_forked_during_a_compilation_can_compile(tmp_path):
    code = """
import os, signal, threading
from numba.core import event
class Started(event.Listener):
    def on_start(self, _): started.set()
    def on_end(self, _): pass
started = threading.Event()
event.register("numba:compile", Started())
threading.Thread(target=stepped, args=[1]).start()
started.wait()
if not os.fork():
    signal.alarm(60)
    os._exit(doubled(21))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(tmp_path, code) == "42"


def test_another_threads_work_does_not_change_the_mode_between_two_calls(monkeypatch):
    monkeypatch.setattr(jit, "_interpreted_bytes", 0)
    monkeypatch.setattr(jit, "_thread", threading.local())
    assert not jit.is_compiled()
    other = threading.Thread(target=jit.expect)
    other.start()
    other.join()
    assert jit.kernel(lambda table: table["only Python takes this"])({"only Python takes this": 7}) == 7
    jit.expect(0)
    assert jit.is_compiled()


def test_versions_that_are_known_or_likely_to_break_are_refused():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    allowed = {found.name: found.specifier for found in map(Requirement, project["dependencies"])}
    assert "2.1.0" not in allowed["numpy"] and "2.1.1" not in allowed["numpy"] and "2.1.2" in allowed["numpy"]
    assert "0.99" not in allowed["numba"]
