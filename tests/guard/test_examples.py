import gzip
import json

import pandas as pd
import pytest
from datasets import Dataset

from askfirst import InputError
from askfirst.data.examples import read_examples

ROWS = [
    {"text": "Is it bad, doctor?", "label": "vague"},
    {"text": "Qué es la gota", "label": "clear"},
]
LINES = "\n".join(map(json.dumps, ROWS))


def read(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return read_examples(path)


def as_rows(examples):
    return [{"text": e.messages[0]["content"], "label": e.label} for e in examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", f"\ufeff{LINES}\r\n\r\n"),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.csv", 'text,label\n"Is it bad, doctor?",vague\nQué es la gota,clear\n'),
        (
            "A.CSV",
            "Export;\r\n\r\n Text ;LABEL\r\nIs it bad, doctor?;Vague\r\n;\r\nQué es la gota;CLEAR",
        ),
        ("a.tsv", "label\ttext\n1\tIs it bad, doctor?\n0\tQué es la gota\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert as_rows(read(tmp_path, name, content)) == ROWS


def test_parquet_excel_and_datasets(tmp_path):
    pd.DataFrame(ROWS).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame(ROWS).to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    Dataset.from_list(ROWS).save_to_disk(tmp_path / "saved")
    for name in ("a.parquet", "a.xlsx", "saved"):
        assert as_rows(read_examples(tmp_path / name)) == ROWS


@pytest.mark.parametrize(
    "row",
    [
        {
            "question": "Why?",
            "options": dict(zip("ABCD", "wxyz", strict=True)),
            "answer": "z",
            "answer_idx": "D",
        },
        {"question": "Why?", "choices": list("wxyz"), "answer": 3},
        {"question": "Why?", "opa": "w", "opb": "x", "opc": "y", "opd": "z", "cop": 4},
        {"input": "Pick.\n\nQ: Why?\nA. w\nB. x\nC. y\nD. z\nAnswer:", "output": "D"},
        {"input": "Pick.\n\nQ:Why?\nA. w\nB. x\nC. y\nD. z\nAnswer:", "output": "D"},
        "Why?,w,x,y,z,D",
    ],
)
def test_public_layouts(tmp_path, row):
    (example,) = read(tmp_path, "a.txt", row if isinstance(row, str) else json.dumps(row))
    assert example.messages[0]["content"] == "Why?\nA. w\nB. x\nC. y\nD. z"
    assert example.answers == ["D"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", f"{LINES}\n{{oops", "line 3: not JSON"),
        ("a.jsonl", f'{LINES}\n{{"label": "clear"}}', "row 3: It has no text"),
        ("a.jsonl", '{"messages": [{"role": "assistant", "content": "Hi"}]}', "row 1: .* must end"),
        ("a.jsonl", '{"question": "Why?", "opa": "w", "opb": "x", "cop": 1}', "from 0 or from 1"),
        ("a.csv", "text,label\nIs it bad, doctor?,vague", "row 2: more cells"),
        ("a.csv", 'text,label\n"Is it bad,vague\nWhy,clear', "row 2: bad quotes"),
        ("a.csv", "words,label\nWhy,clear", "no column named text"),
        ("a.csv", "text\nQué".encode("latin-1"), "not UTF-8"),
        ("a.csv", "text\n\n", "no rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)
