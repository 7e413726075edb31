"""Random tables, in every format, come back from `predict` with the same rows and cells."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest
import python_calamine
import xlsxwriter
import zstandard

from bcmr.corpus import discover, streams
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import open_source
from bcmr.labelling.labels import Request
from bcmr.labelling.tables import Output, predict_table
from bcmr.runtime.progress import Progress

SEEDS = 20
WORDS = ["room", " was ", "great", " ", "café", "日本", "👍", "007", "1.10", "null", "x"]
MARKS = ['"', '""', "\\", '\\"', "\\n", "\n", "\r\n", "\r", ",", ";", "\t", "|", "{", "}", "[", "]", ":", "'"]


def random_table(rng, marks):
    names = ["text", *rng.sample(["id", "note", "place", "day"], rng.randint(0, 4))]
    rng.shuffle(names)
    plain_rows = rng.choice([0, 0, 30])  # so that a mark may first appear past the part that is sniffed

    def cell(pieces):
        return "".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 5, 12])))

    rows = [
        [cell(WORDS + marks * (row >= plain_rows)) for _ in names] for row in range(plain_rows + rng.randint(1, 25))
    ]
    rows[0][names.index("text")] = rows[-1][names.index("text")] = "The room was great"
    return names, rows


def quoted(rng, names, rows):
    out = io.StringIO()
    separator = rng.choice(",\t;|") if len(names) > 1 else ","
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(out, delimiter=separator, quoting=quoting, lineterminator="\r\n").writerows([names, *rows])
    return out.getvalue()


def backslashed(rng, names, rows):
    rows[0][names.index("text")] = 'It said "fine" on the door'
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\").writerows([names, *rows])
    return out.getvalue()


def unquoted(rng, names, rows):
    names.append("last")
    for row in rows:
        # A cell with quotes at both ends and in pairs between is what a writer that quotes would give too.
        row[:] = [cell + "." * (cell.rstrip().endswith('"') and '""' in cell) for cell in row] + ["end"]
    ending = rng.choice(["\n", "\r\n", "\r"])
    return ending.join("\t".join(row) for row in [names, *rows]) + ending * rng.randint(0, 1)


def records(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def json_lines(rng, names, rows):
    escapes = rng.random() < 0.5
    return "\n".join(json.dumps(record, ensure_ascii=escapes) for record in records(names, rows))


def json_document(rng, names, rows):
    listed = records(names, rows)
    document = rng.choice([listed, {"about": {"tags": ["]"], "x": '"['}, "item": listed, "pages": [1]}])
    return json.dumps(document, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))


def parquet(rng, names, rows):
    out = pa.BufferOutputStream()
    table = pa.Table.from_pylist(records(names, rows))
    pyarrow.parquet.write_table(table, out, row_group_size=rng.choice([3, 99]), use_dictionary=rng.random() < 0.5)
    return out.getvalue().to_pybytes()


def sheet(rng, names, rows):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as book:
        cells = book.add_worksheet()
        for number, row in enumerate([names, *rows]):
            cells.write_row(number, 0, row)
    return out.getvalue()


def zipped(data):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/rows", data)
        archive.writestr("__MACOSX/export/._rows", "\0")
    return out.getvalue()


def packed(rng, text):
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    compress = rng.choice([bytes, bytes, zipped, gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
    cut = rng.randrange(len(data))
    padding = b"\0" * 4 if compress in (gzip.compress, lzma.compress) else b""
    return compress(data) if compress is zipped else compress(data[:cut]) + padding + compress(data[cut:]) + padding


def read_back(path):
    if path.suffix == ".xlsx":
        return python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    if path.suffix == ".csv":
        rows = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))
        return [[cell[1:] if cell.startswith(("'\t", "'\r")) else cell for cell in row] for row in rows]
    if path.suffix == ".jsonl":
        found = list(map(json.loads, path.read_bytes().splitlines()))
    else:
        found = pyarrow.parquet.read_table(path).to_pylist()
    return [list(found[0]), *(list(record.values()) for record in found)]


@pytest.mark.parametrize("write", [quoted, backslashed, unquoted, json_lines, json_document, parquet, sheet])
def test_every_row_and_cell_comes_back(write, model, tmp_path, monkeypatch):
    for seed in range(SEEDS):
        rng = random.Random(seed)
        out = tmp_path / f"out.{rng.choice(['csv', 'jsonl', 'parquet', 'xlsx'])}"
        left_out = ["'"] * (out.suffix == ".csv") + ["\n", "\r\n", "\r", "\t"] * (write is unquoted)
        names, rows = random_table(rng, rng.sample([mark for mark in MARKS if mark not in left_out], 5))
        content = write(rng, names, rows)
        (path := tmp_path / "in").write_bytes(packed(rng, content) if isinstance(content, str) else content)
        monkeypatch.setattr(streams, "BLOCK_BYTES", rng.choice([64, 500, 1 << 20]))
        for module in (streams, discover):
            monkeypatch.setattr(module, "HEAD_BYTES", 1000 if seed % 2 else 1 << 18)
        options = ReadOptions(language="en")
        predict_table(model, open_source(path, options, Progress()), options, Request(), Output(str(out)), Progress())
        assert [row[: len(names)] for row in read_back(out)] == [names, *rows], f"seed {seed}"
