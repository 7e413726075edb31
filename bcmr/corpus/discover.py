"""From the paths that a user names to tables. A file's format is found from its content."""

import contextlib
import glob
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace

from bcmr.corpus.archives import compression_of
from bcmr.corpus.columns import listed
from bcmr.corpus.delimited import Delimited
from bcmr.corpus.download import download, is_on_the_web
from bcmr.corpus.json_documents import JsonDocument, open_json
from bcmr.corpus.labelled_text import LabelledFolders, LabelledLines
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.small_files import JoinedStream, join_small_files
from bcmr.corpus.streams import HEAD_BYTES, Stream
from bcmr.corpus.table import Table
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

_CLASS_FOLDERS = {"pos", "neg", "positive", "negative", "neutral"}
_DATA_FILE = re.compile(
    r"\.(jsonl?|ndjson|csv|tsv|txt|parquet|pq|xlsx?|ods)(\.(gz|zstd?|bz2|xz))?$|\.(gz|zstd?|bz2|xz|zip)$", re.I
)
_HIDDEN = re.compile(r"/(\.|_|~\$)")
_TAGGED = {
    "<Tag> lines": re.compile(r"<[A-Za-z][\w .]*>"),
    "'key: value' blocks": re.compile(r"[A-Za-z][\w/ -]{0,30}:(?= |$)"),
}


def find_tables(locations: Iterable[storage.Location], options: ReadOptions, progress: Progress) -> list[Table]:
    files: dict[str, None] = {}
    tables: list[Table] = []
    for path in dict.fromkeys(map(storage.absolute, locations)):
        for match in _matches(path):
            if not _is_folder(match):
                files[match] = None
                continue
            inside = _files_in(match)
            reviews = [file for file in inside if _is_single_review(file)]
            chosen = reviews or [file for file in inside if _DATA_FILE.search(file) and not _is_readme(file)]
            if left_out := sorted(set(inside) - set(chosen)):
                progress.note(f"Not reading {len(left_out):,} other file(s) in {match}, such as {left_out[0]}.")
            if not chosen:
                raise BcmrError(
                    f"The folder {match} holds no review files (CSV, JSON, Parquet, xlsx or pos/ and neg/)."
                )
            if reviews:
                tables.append(LabelledFolders(match, reviews, options.encoding))
            else:
                files |= dict.fromkeys(chosen)
    for joined in join_small_files(files):
        if table := _open_joined(joined, options):
            tables.append(table)
            for file in joined.parts:
                del files[file]
    for file in files:
        if (table := _open_table(_open_stream(file), options)) is None:
            progress.note(f"{file} is empty.")
        else:
            tables.append(table)
    if not tables:
        raise BcmrError(f"There are no reviews to read: {next(iter(files), 'the corpus')} is empty.")
    return tables


def _matches(path: str) -> list[str]:
    if is_on_the_web(path):
        return [path]
    if storage.is_remote(path):
        system = storage.filesystem(path)
        found = [path] if system.exists(path) else sorted(map(system.unstrip_protocol, system.glob(path)))
    else:
        found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not found:
        raise BcmrError(f"No such file: {path}. Check the path.")
    return found


def _is_folder(path: str) -> bool:
    if is_on_the_web(path):
        return False
    return bool(storage.filesystem(path).isdir(path)) if storage.is_remote(path) else os.path.isdir(path)


def _files_in(folder: str) -> list[str]:
    system = storage.filesystem(folder)
    root = system._strip_protocol(folder)
    names = (file.removeprefix(root) for file in system.find(folder))
    return sorted(folder + name for name in names if not _HIDDEN.search(name))


def _is_single_review(file: str) -> bool:
    folder, name = file.split("/")[-2:]
    return folder.lower() in _CLASS_FOLDERS and (name.lower().endswith(".txt") or not _DATA_FILE.search(name))


def _is_readme(file: str) -> bool:
    return os.path.basename(file).lower().startswith(("readme", "license", "licence"))


def _open_stream(path: str) -> Stream:
    if not storage.is_remote(path) and not os.path.isfile(path):
        raise BcmrError(f"{path} is a pipe or a device, and bcmr reads a file more than once. Save it to a file first.")
    stream = Stream(path, copy=download(path) if is_on_the_web(path) else "")
    magic = storage.read(stream.copy or path, 0, 8)
    if magic.startswith(b"PK") and (member := _table_in_zip(stream)):
        return replace(stream, compression="zip", member=member)
    return replace(stream, compression=compression_of(magic))


def _table_in_zip(stream: Stream) -> str | None:
    """None for a workbook, which is a zip too."""
    try:
        with stream.open() as file:
            names = zipfile.ZipFile(file).namelist()
    except zipfile.BadZipFile:
        return None
    if {"[Content_Types].xml", "mimetype"} & set(names):
        return None
    files = [name for name in names if not (name.endswith("/") or _HIDDEN.search("/" + name) or _is_readme(name))]
    tables = list(filter(_DATA_FILE.search, files)) or files
    if len(tables) != 1:
        raise BcmrError(
            f"{stream.path} is a zip that does not hold just one table (found: {listed(tables)}). Unpack it first."
        )
    return tables[0]


def _open_joined(stream: JoinedStream, options: ReadOptions) -> Table | None:
    """None if the files are not laid out as joining them assumed, or if an error would name the wrong one."""
    with contextlib.suppress(BcmrError):
        first = _open_table(_open_stream(stream.path), options)
        if isinstance(first, Delimited):
            is_as_assumed = first.has_header and first.rows_above == stream.header_lines == 1
        else:
            is_as_assumed = not stream.header_lines and not (isinstance(first, JsonDocument) and first.key)
        return _open_table(stream, options) if is_as_assumed else None
    return None


def _open_table(stream: Stream, options: ReadOptions) -> Table | None:
    path, magic = stream.path, stream.head()
    is_parquet, is_workbook = magic.startswith(b"PAR1"), magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    if magic[257:262] == b"ustar" or (stream.compression and (is_parquet or is_workbook)):
        raise BcmrError(f"{path} is an archive around other files. Unpack it first.")
    if is_parquet:
        from bcmr.corpus.parquet import Parquet

        return Parquet(stream)
    if is_workbook:
        from bcmr.corpus.sheets import Sheet

        return Sheet(stream, options)
    stream = stream.decoded_as(options.encoding)
    start = stream.head()
    if len(magic) >= HEAD_BYTES - 3:
        start = start[: start.rfind(b"\n") + 1] or start.rstrip(bytes(range(128, 256)))
    if start.count(b"\0") > len(start) // 500 + 2:
        raise BcmrError(f"{path} is not a text file. If it is, name its encoding with --encoding.")
    head = stream.utf8(start).decode()
    if not head.strip():
        return None
    is_json_name = re.search(r"\.(nd)?jsonl?(\.\w+)?$", (stream.member or path).lower())
    if re.match(r"\s*(\{\s*[\"'}]|\[\s*[{\]\"])", head) or is_json_name:
        return open_json(stream, head.lstrip().encode())
    if head.lstrip().startswith("__label__"):
        return LabelledLines(stream)
    _refuse_tagged(path, head)
    return Delimited(stream, head, options)


def _refuse_tagged(path: str, head: str) -> None:
    lines = [line.strip() for line in head.splitlines()[:200] if line.strip()]
    for name, pattern in _TAGGED.items():
        tags = [match[0] for line in lines if (match := pattern.match(line))]
        if len(tags) > 0.7 * len(lines) and 1 < len(set(tags)) <= max(len(tags) // 2, 12 if len(tags) > 2 else 0):
            raise BcmrError(
                f"{path} is in a tagged format ({name}, such as {tags[0]!r}), which bcmr does not read. "
                "Export it as CSV or JSON lines, one review a row."
            )
