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
        ("a.csv", 'text,label\n"Is it bad, doctor?",vague\nQué es la gota,clear'.encode("cp1252")),
        ("a.txt", "text\tlabel\r\nIs it bad, doctor?\t1\r\nQué es la gota\t0".encode("utf-16")),
        ("a.csv", ',by,question,label\n0,text,"Is it bad, doctor?",1\n1,web,Qué es la gota,0'),
        ("a.csv", "Question\nn;text;label\n4;Is it bad, doctor?;1\n5;Qué es la gota;0\nTotal;;1"),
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
        ("a.csv", "id,channel,body\n1,text,Why?", "no column named text.*--column"),
        ("a.csv", "prompt,question\nBe kind.,Why?", "Either prompt or question.*--column"),
        ("a.csv", "id,text\nTotal,\n2,Why?", "row 2: It has no text"),
        ("a.xlsx", "text\nWhy?", "damaged, or is not the kind of file"),
        ("a.json", "[" * 10**5, "damaged, or is not the kind of file"),
        ("a.csv", "text\n\n", "no rows"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)


def test_one_column_keeps_its_commas_and_a_last_question_is_no_total(tmp_path):
    texts = ["Bad, or not; why?", 'A "quoted", word', "Total cholesterol 7, is it high?"]
    content = "\n".join(["question", texts[0], '"A ""quoted"", word"', texts[2]])
    assert [example.stem for example in read(tmp_path, "a.csv", content)] == texts


def test_a_named_column_settles_which_is_the_text(tmp_path):
    (path := tmp_path / "a.csv").write_text("prompt,question,Patient Wrote\nBe kind.,Why?,Ouch")
    for column, text in (("question", "Why?"), ("patient wrote", "Ouch")):
        assert [example.stem for example in read_examples(path, column=column)] == [text]


def test_every_sheet_is_read_or_named(tmp_path, caplog):
    sheets = {
        "About": [["Column", "Meaning"], ["question", "Their words"], ["id", "Ours"]],
        "May": [["question", "wait"], ["Why?", "#DIV/0!"]],
        "June": [["id", "question"], [2, "How?"], ["Total", None]],
    }
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for name, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=name, header=False, index=False)
    with caplog.at_level("INFO", "askfirst"):
        assert [example.stem for example in read_examples(path)] == ["Why?", "How?"]
    assert caplog.messages == [
        f"Left out {path}, sheet June, row 3, which holds totals.",
        f"Left out {path}, sheet About, which has no column of text.",
        f"Read 1 row from {path}, sheet May, column question.",
        f"Read 1 row from {path}, sheet June, column question.",
    ]
