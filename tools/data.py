"""The evaluation data, which is not part of the project. docs/accuracy.md describes its layout."""

import argparse
import io
import json
import random
from collections import defaultdict
from pathlib import Path

import zstandard


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds reviews/, sentences/ and topics/")
    return parser


def read_rows(path: Path) -> list[dict]:
    with open(path, "rb") as file:
        stream = (
            zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True) if path.suffix == ".zst" else file
        )
        return [json.loads(line) for line in io.TextIOWrapper(stream, "utf-8")]


def write_rows(path: Path, rows) -> Path:
    with (
        zstandard.open(path, "wt", encoding="utf-8")
        if path.suffix == ".zst"
        else open(path, "w", encoding="utf-8") as file
    ):
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def polar(rows: list[dict]) -> list[dict]:
    return [row for row in rows if not 2 < row["stars"] < 4]


def balanced_split(data: Path, name: str, classes: int) -> tuple[list[dict], list[dict]]:
    """As in the slides: as many positive reviews as negative, split 70 to 30."""
    by_side = defaultdict(list)
    for row in read_rows(data / f"reviews/{name}.jsonl.zst") + read_rows(data / f"reviews/{name}-test.jsonl.zst"):
        by_side[(row["stars"] > 3) - (row["stars"] < 3)].append(row)
    size = min(len(by_side[-1]), len(by_side[1]))
    rows = by_side[-1][:size] + by_side[1][:size] + (by_side[0][: size // 2] if classes == 5 else [])
    random.Random(0).shuffle(rows)
    cut = len(rows) * 7 // 10
    return rows[:cut], rows[cut:]


def print_table(header: list[str], rows: list[list]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)
