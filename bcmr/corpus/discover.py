"""From the paths that a user names to tables. A file's format is found from its content."""

import glob
import os
import re
from collections.abc import Iterable

from bcmr.corpus.json_tables import open_json
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.other_tables import LabelledFolders, LabelledLines, Parquet, Sheet
from bcmr.corpus.streams import HEAD_BYTES, Stream
from bcmr.corpus.table import Table
from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

_CLASS_FOLDERS = {"pos", "neg", "positive", "negative", "neutral"}
_DATA_FILE = re.compile(
    r"\.(jsonl?|ndjson|csv|tsv|txt|parquet|pq|xlsx?|ods)(\.(gz|zstd?|bz2|xz))?$|\.(gz|zstd?|bz2|xz)$", re.I
)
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
    for file in files:
        if (table := _open_table(file, options)) is None:
            progress.note(f"{file} is empty.")
        else:
            tables.append(table)
    if not tables:
        raise BcmrError(f"There are no reviews to read: {next(iter(files), 'the corpus')} is empty.")
    return tables


def _matches(path: str) -> list[str]:
    if storage.is_remote(path):
        system = storage.filesystem(path)
        found = [path] if system.exists(path) else sorted(map(system.unstrip_protocol, system.glob(path)))
    else:
        found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not found:
        raise BcmrError(f"No such file: {path}. Check the path.")
    return found


def _is_folder(path: str) -> bool:
    return bool(storage.filesystem(path).isdir(path)) if storage.is_remote(path) else os.path.isdir(path)


def _files_in(folder: str) -> list[str]:
    system = storage.filesystem(folder)
    root = system._strip_protocol(folder)
    names = (file.removeprefix(root) for file in system.find(folder))
    return sorted(folder + name for name in names if not re.search(r"/(\.|_|~\$)", name))


def _is_single_review(file: str) -> bool:
    folder, name = file.split("/")[-2:]
    return folder.lower() in _CLASS_FOLDERS and (name.lower().endswith(".txt") or not _DATA_FILE.search(name))


def _is_readme(file: str) -> bool:
    return os.path.basename(file).lower().startswith(("readme", "license", "licence"))


def _open_table(path: str, options: ReadOptions) -> Table | None:
    if not storage.is_remote(path) and not os.path.isfile(path):
        raise BcmrError(f"{path} is a pipe or a device, and bcmr reads a file more than once. Save it to a file first.")
    stream = Stream.of(path)
    magic = stream.head()
    if magic.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) or magic[257:262] == b"ustar":
        if stream.compression or magic[257:262] == b"ustar":
            raise BcmrError(f"{path} is an archive around other files. Unpack it first.")
        return Parquet(path) if magic.startswith(b"PAR1") else Sheet(path, options)
    stream = stream.decoded_as(options.encoding)
    start = stream.head()
    if len(start) >= HEAD_BYTES - 3:
        start = start[: start.rfind(b"\n") + 1] or start.rstrip(bytes(range(128, 256)))
    if start.count(b"\0") > len(start) // 500 + 2:
        raise BcmrError(f"{path} is not a text file. If it is, name its encoding with --encoding.")
    head = stream.utf8(start).decode()
    if not head.strip():
        return None
    is_json_name = re.search(r"\.(nd)?jsonl?(\.\w+)?$", path.lower())
    if re.match(r"\s*(\{\s*[\"'}]|\[\s*[{\]])", head) or is_json_name:
        return open_json(stream, head.lstrip())
    if head.lstrip().startswith("__label__"):
        return LabelledLines(stream)
    _refuse_tagged(path, head)
    from bcmr.corpus.delimited import Delimited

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
