"""The labelled sentences that the model is fitted to. None of their labels is a person's."""

import random
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcmr.model.counting import CountingModel
from bcmr.runtime.hashing import hash_words
from tools.data import read_rows

WRITTEN = tomllib.loads(Path(__file__).with_name("written.toml").read_text("utf-8"))
_PER_TEMPLATE = 120
_HELD_BACK = 20  # one model-labelled sentence in so many
_WRITTEN_WEIGHT, _TEACHER_WEIGHT = 2.0, 0.8


class Examples(NamedTuple):
    texts: list[str]
    targets: np.ndarray  # by text and class
    weights: np.ndarray
    is_teachers: np.ndarray


def _certain(rows: list[dict], weight: float = 1.0) -> Examples:
    classes = [CountingModel.labels.index(row["label"]) for row in rows]
    return Examples(
        [row["text"] for row in rows], np.eye(3)[classes], np.full(len(rows), weight), np.zeros(len(rows), bool)
    )


def _filled_in(template: str, generator: random.Random) -> str:
    template = re.sub(r"\{(\w+)\}", lambda slot: generator.choice(WRITTEN["slots"][slot[1]].split("|")), template)
    return re.sub(r"\((.*?)\)", lambda choices: generator.choice(choices[1].split("|")), template)


def written() -> Examples:
    generator = random.Random(0)
    rows = [
        {"text": _filled_in(template, generator), "label": label}
        for label, templates in WRITTEN["templates"].items()
        for template in templates
        for _ in range(_PER_TEMPLATE)
    ]
    return _certain(rows, _WRITTEN_WEIGHT)


def model_labelled(data: Path, without: str | None = None) -> tuple[Examples, Examples]:
    """Those to fit, and those held back."""
    rows = read_rows(data / "sentences/model-labelled.jsonl.zst")
    rows = [row for row in rows if row["label"] != "mixed" and row["domain"] != without]
    is_held = hash_words([row["text"][:70] for row in rows]) % _HELD_BACK == 0
    fitted, held = ([row for row, flag in zip(rows, is_held, strict=True) if flag == side] for side in (False, True))
    return _certain(fitted), _certain(held)


def teacher_labelled(data: Path) -> Examples:
    rows = read_rows(data / "sentences/teacher-labelled.jsonl.zst")
    targets = np.array([[row[name] for name in CountingModel.labels] for row in rows])
    targets /= targets.sum(axis=1, keepdims=True)
    return Examples(
        [row["text"] for row in rows], targets, np.full(len(rows), _TEACHER_WEIGHT), np.ones(len(rows), bool)
    )


def joined(parts: list[Examples]) -> Examples:
    texts, *columns = zip(*parts, strict=True)
    return Examples([text for part in texts for text in part], *map(np.concatenate, columns))
