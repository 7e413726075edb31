"""Files as sites, surveys and spreadsheets export them: no row is lost, no cell changed, and limits are named."""

import csv
import datetime
import gzip
import http.server
import io
import json
import lzma
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import zstandard

from bcmr import BcmrError
from bcmr.corpus import streams
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.source import open_source, open_sources
from bcmr.corpus.table import distinct_strings, string_column
from bcmr.report.periods import to_periods, without_times
from bcmr.runtime.progress import Progress
from tests.conftest import digest
from tests.test_reader import CLEAN, HEADED, RECORDS, ROWS, lines, save, table

TEXTS = [text for text, _ in ROWS]


def texts_in(path, **flags):
    batches = open_source(path, ReadOptions.of(**flags), Progress()).map(lambda _: None)
    return [batch.texts.text(row) for batch, _ in batches for row in range(batch.texts.size)]


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


def zip_of(**files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name + ".csv", content)
    return out.getvalue()


def long_window(data):
    settings = zstandard.ZstdCompressionParameters.from_level(1, window_log=28)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    return stream.compress(data) + stream.flush()


QUESTION = "What did you like or dislike about your stay with us?"
ANSWERS = [(f"2024-01-{row % 28 + 1:02}", stars, text) for row, (text, stars) in enumerate(ROWS)]
EXPORTS = {
    "padded.xz": lzma.compress(CLEAN[:999]) + bytes(8) + lzma.compress(CLEAN[999:]),
    "padded.gz": gzip.compress(CLEAN) + bytes(512),
    "one.zip": zip_of(rows=table(HEADED), readme="About"),
    "item.json": json.dumps({"item": RECORDS}),
    "strings.json": json.dumps({"reviews": TEXTS}, indent=1),
    "pages.json": lines({"page": page, "reviews": RECORDS[page : page + 20]} for page in (0, 20, 40)),
    "objects.json": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "feed.json": json.dumps({"entry": [{"content": {"label": text, "type": "text"}} for text in TEXTS]}),
    "tagged.jsonl": lines({"comments": ["Thank you for this"], "text": text} for text in TEXTS),
    "nan.json": json.dumps([{"text": text, "price": float("nan")} for text in TEXTS]),
    "spaces.csv": "stars, text\n" + "".join(f"{stars}, {table([[text]])}" for text, stars in ROWS),
    "three-headers.csv": table(
        [("StartDate", "Q1", "Q2"), ("Start Date", "Rate", QUESTION), ['{"ImportId":"a"}'] * 3, *ANSWERS]
    ),
    "two-headers.csv": table([("Date", "Rate", QUESTION), ("", "Response", "Open-Ended Response"), *ANSWERS]),
    "form.csv": table([("Date", "Rate", QUESTION), *ANSWERS]),
    "row-names.csv": table([("", "date", "pay", "pros"), *((row, *answer) for row, answer in enumerate(ANSWERS))]),
    "books.csv": table([("Title", "My Review"), *(("The name of a book", text) for text in TEXTS)]),
    "hidden.xlsx": saved(book_of(hidden=[["comment"], ["Do not edit this sheet"]], shown=[("Words", "stars"), *ROWS])),
    "counts.xlsx": saved(book_of(firms=[("firm", "reviews"), ("Acme", "5.2k")], rows=[("pros", "stars"), *ROWS])),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_review_is_read(name, tmp_path):
    assert texts_in(save(tmp_path, name, EXPORTS[name])) == TEXTS


def test_one_record_is_not_its_arrays(tmp_path):
    record = {"tags": ["by the sea"], "text": TEXTS[0], "replies": [{"text": "Thank you."}]}
    assert texts_in(save(tmp_path, "a.json", json.dumps(record))) == TEXTS[:1]


def test_a_late_quote_swallows_no_rows(tmp_path):
    texts = ["A plain review of a room. " * 9] * 1300 + ['"Luxury', "Fine", "Dull", 'A screen of 14"', '"Great"']
    assert texts_in(save(tmp_path, "a.tsv", "stars\ttext\n" + "".join(f"1\t{text}\n" for text in texts))) == texts


REFUSED = {
    "later-stream.xz": (lzma.compress(CLEAN) + b"damage" + lzma.compress(CLEAN), "damaged after line"),
    "window.zst": (long_window(CLEAN), "window that takes over 128 MB"),
    "two.zip": (zip_of(a="text\nGood", b="text\nBad"), "'a.csv', 'b.csv'"),
    "swallowed.csv": ('stars,text\n1,"Luxury\n' + "2,Fine\n" * 5 + '3,A screen of 14"\n', "row 2: a quote is opened"),
    "late-array.json": (json.dumps({"new": RECORDS * 30, "old": RECORDS}), "several arrays"),
    "late-strings.json": (json.dumps({"good": TEXTS * 30, "bad": TEXTS}), "several arrays"),
    "broken.json": ('[{"text": "Good"}, {"text" "Bad"}]', "not valid JSON in the record"),
    "deep.json": ('[{"text": "Good", "x": ' + "[" * 300 + "]" * 300 + "}]", "limit of 200 levels"),
    "huge.json.zst": (zstandard.compress(b'[{"text": "Good", "x": "' + b"x" * (70 << 20) + b'"}]'), "limit of 64 MB"),
    "wide.csv": ("text,stars\nGood,5" + "," * 20_000 + "\n", "row 2: .* 16,384 columns"),
    "keys.jsonl": (lines([{"text": "Good"} | dict.fromkeys(map(str, range(1001)))]), "1,000 different fields"),
    "far.xlsx": (saved(book_of(rows=[*HEADED, *[()] * 9000, {16_384: "x"}])), "reaches to XFD9062"),
    "two.xlsx": (saved(book_of(rows=[("Words", "n"), *ROWS], scratch=[["review"], TEXTS[:1]])), "--sheet"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_their_cause(name, tmp_path):
    content, message = REFUSED[name]
    with pytest.raises(BcmrError, match=message):
        texts_in(save(tmp_path, name, content))


def test_flags_choose_a_sheet_and_a_nested_field(tmp_path):
    assert texts_in(save(tmp_path, "two.xlsx", REFUSED["two.xlsx"][0]), sheet="Rows") == TEXTS
    records = [{"a": {"b": text}, "text": "Other words."} for text in TEXTS]
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    for path in (save(tmp_path, "a.jsonl", lines(records)), tmp_path / "a.parquet"):
        assert texts_in(path, text_column="a.b") == TEXTS


def test_parquet_blocks_are_sized_by_what_they_decode_to(tmp_path):
    page = pa.DictionaryArray.from_arrays(np.zeros(3000, np.int32), ["x" * 20_000])
    rows = pa.table({"text": TEXTS * 50, "page": page, "pages": pa.StructArray.from_arrays([page], ["html"])})
    pyarrow.parquet.write_table(rows, tmp_path / "a.parquet", store_schema=False)
    source = open_source(tmp_path / "a.parquet", ReadOptions(), Progress())
    assert [block.column_names for _, block in source.table.blocks()] == [["text"]]
    blocks = [block for _, block in source.including([1, 2]).table.blocks()]
    assert sum(map(len, blocks)) == 3000 and max(block.nbytes for block in blocks) <= streams.BLOCK_BYTES


@pytest.fixture
def site():
    """A server that ignores ranges and states no length."""
    pages = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 403)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(pages.get(self.path, b"")))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", pages
        server.shutdown()


def test_a_web_file_is_read_once_and_afresh(site, train, tmp_path, tiny_buffers):
    address, pages = site
    for count in (60, 40):
        pages["/rows"] = lines(RECORDS[:count]).encode()
        assert texts_in(f"{address}/rows") == TEXTS[:count]
        assert sum(train(f"{address}/rows", shards=tmp_path / "shards").info()["reviews"].values()) == count
    with pytest.raises(BcmrError, match="HTTP 403"):
        texts_in(f"{address}/private")


@pytest.mark.parametrize(
    ("suffix", "write", "row"),
    [
        ("jsonl", lambda record: lines([record]), 1),
        ("json", lambda record: json.dumps(record, indent=1), 1),
        ("csv", lambda record: table([record, (record["text"].replace(". ", ".\n"), record["stars"])]), 2),
    ],
)
def test_many_small_files_are_one_table(suffix, write, row, train, rows, notes, tmp_path):
    records = [*rows[:110], {"text": "", "stars": 5}, *rows[110:120]]
    for number, record in enumerate(records):
        save(tmp_path, f"parts/{number:03}.{suffix}", write(record))
    assert len(open_sources([tmp_path / "parts"], ReadOptions(), Progress())) == 1
    assert digest(train(tmp_path / "parts")) == digest(train(save(tmp_path, "all.jsonl", lines(records))))
    assert f"110.{suffix}, row {row}" in notes


def test_rows_without_a_review_are_counted_by_reason(train, tmp_path):
    others = [("", 5, "")] * 400 + [("", "", "Ann"), ("", "", ""), ("The guest left no comment.", 1, ""), ("!!", 5, "")]
    info = train(save(tmp_path, "a.csv", table([("text", "stars", "guest"), *ROWS, *others]))).info()
    assert info["skipped"] == {"no text": 401, "empty row": 1, "a site's stand-in for no comment": 1}


def test_recommendations_are_ratings(train, tmp_path):
    rows = [(text, "Recommended" if stars > 3 else "Not Recommended") for text, stars in ROWS if stars != 3]
    words = train(save(tmp_path, "a.csv", table([("review", "recommendation"), *rows])))
    assert digest(words) == digest(train(ROWS))


@pytest.fixture
def copied(cli, model_path, tmp_path):
    def copy(name, content, suffix, *flags):
        cli("predict", "-m", model_path, save(tmp_path, name, content), "-o", tmp_path / f"out.{suffix}", *flags)
        return tmp_path / f"out.{suffix}"

    return copy


def test_odd_cells_stay_as_written(copied):
    def first_row(*file):
        return list(csv.reader(io.StringIO(copied(*file, "csv").read_text())))[1][:2]

    assert first_row("a.csv", 'text,path\n"Great" hotel,a\n') == ['"Great" hotel', "a"]
    assert first_row("a.csv", 'text,path\n"A \\"fine\\" door",C:\\new\n') == ['A "fine" door', "C:\\new"]
    numbers = '[{"size": 1e400, "price": 1.10, "text": "Good"}]'
    assert first_row("a.json", numbers) == ["1e400", "1.10"]
    assert copied("a.json", numbers, "jsonl").read_text().startswith(numbers[1:-2])


def test_a_sheet_keeps_its_errors_types_and_formats(copied):
    day = datetime.datetime(2024, 2, 1, 9, 30)
    row = ["Great room.", 5, "#N/A", 501, day, 0.25, True, "<r>text</r>"]
    book = book_of(rows=[["text", "stars", "lookup", "zip", "day", "share", "paid", "note"], row])
    book["rows"]["D2"].number_format, book["rows"]["F2"].number_format = "00000", "0%"
    cells = openpyxl.load_workbook(copied("a.xlsx", saved(book), "xlsx"), data_only=True).active[2]
    assert [cell.value for cell in cells[:9]] == [*row, "positive"]
    assert (cells[2].data_type, cells[3].number_format, cells[5].number_format) == ("e", "00000", "0%")
    [record] = pyarrow.parquet.read_table(copied("a.xlsx", saved(book), "parquet")).to_pylist()
    assert list(record.values())[:8] == [*row[:3], "00501", *row[4:]]


def test_xlsx_holds_no_formula_and_cuts_no_cell(copied):
    cell = openpyxl.load_workbook(copied("a.csv", "text\n=1+1\n", "xlsx")).active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    with pytest.raises(BcmrError, match="32,767 characters"):
        copied("a.csv", "text\n" + "good " * 7000, "xlsx")


def test_parquet_keeps_what_pandas_wrote_and_takes_views(copied):
    frame = pd.DataFrame({"text": TEXTS[:2], "id": pd.array([2**60 + 1, None], "Int64")}, pd.Index([7, 9], name="n"))
    pd.testing.assert_frame_equal(pd.read_parquet(copied("a", frame.to_parquet(), "parquet"))[["text", "id"]], frame)
    views = pa.table(
        {"text": pa.array(["Good. Bad."], pa.string_view()), "tags": pa.array([["a"]], pa.list_(pa.string_view()))}
    )
    pyarrow.parquet.write_table(views, out := io.BytesIO())
    found = pyarrow.parquet.read_table(copied("a", out.getvalue(), "parquet", "--sentences")).to_pydict()
    assert (found["sentence"], found["tags"]) == (["Good.", "Bad."], [["a"], ["a"]])


def months_of(*dates):
    codes, names, _ = to_periods("day", *distinct_strings(without_times(string_column(dates))), "month", None)
    return [names[code] if code >= 0 else None for code in codes], names


def test_dates_in_phrases_null_dates_and_gaps():
    dates = [
        "Reviewed in Canada on March 4, 2023",
        "1970-01-01 00:00:00",
        "0000-00-00",
        "Posted 13/01/2023",
        "Jan 2023",
    ]
    assert months_of(*dates) == (["2023-03", None, None, "2023-01", "2023-01"], ["2023-01", "2023-02", "2023-03"])
    with pytest.raises(BcmrError, match="cannot be placed"):
        months_of("2 months ago")
    with pytest.raises(BcmrError, match="Cannot read the dates"):
        months_of("3 mai 2023")


def test_a_curve_counts_repeats_once(cli, rows, tmp_path):
    long = [row for row in rows if len(row["text"].split()) > 20][:300]  # short reviews repeat by chance
    once, twice = (
        json.loads(cli("curve", save(tmp_path, "a.jsonl", lines(some)), "--json", "-o", tmp_path / "a.png").out)
        for some in (long, long * 2)
    )
    assert once == twice
