"""`bcmr predict -`: JSON lines in and out, each line answered as soon as it has arrived."""

import json
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

from bcmr.corpus.columns import is_text_name
from bcmr.labelling.names import EVIDENCE, LABEL, PATTERNS_SHOWN, SCORE, SCORE_DIGITS, free_prefix
from bcmr.model.base import Model
from bcmr.text.lines import MAX_LINE_BYTES, arriving_lines, decode
from bcmr.text.texts import MAX_TEXT_BYTES, from_strings
from bcmr.text.tokeniser import tokenise_in_runs


def _text_of(line: bytes | None, text_fields: tuple[str, ...]) -> tuple[str, dict[str, Any], str]:
    """The line, its record and its text. Raises ValueError with the reason."""
    if line is None:
        raise ValueError(f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
    try:
        record = json.loads(written := decode(line).strip())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from error
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    fields = text_fields or (("text",) if "text" in record else tuple(filter(is_text_name, record)))
    if len(fields) > 1 and not text_fields:
        raise ValueError(f"the review could be in any of {', '.join(fields)}; choose with --text-column")
    values = [record.get(name) for name in fields]
    if any(isinstance(value, dict | list) for value in values):
        raise ValueError("the text is not a string")
    text = "\n".join(str(value) for value in values if value is not None)
    if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise ValueError(f"the review is longer than the limit of {MAX_TEXT_BYTES >> 20} MB")
    return written, record, text


def label_lines(model: Model, stream: BufferedIOBase, text_fields: tuple[str, ...], explain: bool) -> Iterator[str]:
    added = [LABEL, SCORE, *[EVIDENCE] * explain]
    number = 0
    for lines in arriving_lines(stream):
        answers: list[str] = []
        records = {}
        for number, line in enumerate(lines, number + 1):  # noqa: B020
            try:
                records[len(answers)] = _text_of(line, text_fields)
                answers.append("")
            except ValueError as error:
                answers.append(json.dumps({"error": str(error), "line": number}))
        results: list[Any] = []
        texts = from_strings([text for _, _, text in records.values()])
        for _, tokens in tokenise_in_runs(texts, model.language):
            codes, scores = model.label_tokens(tokens, tokens.text_offsets)
            evidence = [model.deciding_patterns(tokens, tokens.text_offsets, PATTERNS_SHOWN)] if explain else []
            results += zip(
                map(model.labels.__getitem__, codes), scores.round(SCORE_DIGITS).tolist(), *evidence, strict=True
            )
        for (position, (written, record, text)), result in zip(records.items(), results, strict=True):
            prefix = free_prefix(record, added)
            fields = {
                prefix + name: value
                for name, value in zip(added, result if text.strip() else ("", None, ""), strict=False)
            }
            answers[position] = written[:-1] + ", " * bool(record) + json.dumps(fields)[1:]
        yield "\n".join(answers)
