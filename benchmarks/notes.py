"""Checks the package's notes against reference text: `python benchmarks/notes.py FOLDER`.

The folder holds gzipped JSON Lines with a `title`, `url` and `text` on each row. A figure matches
if the same amount, in any unit of its kind, stands in a source that the note names. That finds a
mistyped figure, and not a right one in the wrong sentence.
"""

import argparse
import gzip
import json
import re
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

NOTES = Path(__file__).parents[1] / "guard/askfirst/sources/notes"
UNITS = {
    "mcg": ("mg", 0.001), "microgram": ("mg", 0.001), "mg": ("mg", 1), "milligram": ("mg", 1),
    "g": ("mg", 1000), "gram": ("mg", 1000), "ml": ("ml", 1), "unit": ("unit", 1),
    "iu": ("unit", 1), "minute": ("minute", 1), "hour": ("minute", 60), "day": ("minute", 1440),
    "week": ("minute", 10080), "month": ("month", 1), "year": ("month", 12),
}  # fmt: skip
SPELT = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
NUMBER = r"\d[\d,]*(?:\.\d+)?"
FIGURE = re.compile(
    rf"({NUMBER})(?:\s*(?:to|or|and|-|\u2013)\s*({NUMBER}))?[\s-]*({'|'.join(UNITS)})s?\b"
)
COPIED_RUN = 9


def figures(text):
    text = text.lower()
    for number, word in enumerate(SPELT, 1):
        text = re.sub(rf"\b{word}\b", str(number), text)
    return {
        (
            round(float(number.replace(",", "")) * UNITS[unit][1], 6),
            UNITS[unit][0],
        ): f"{number} {unit}"
        for *numbers, unit in FIGURE.findall(text)
        for number in filter(None, numbers)
    }


def runs(text):
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[i : i + COPIED_RUN]) for i in range(len(words) - COPIED_RUN + 1)}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--notes", type=Path, default=NOTES)
options = parser.parse_args()

texts, pages = defaultdict(str), {}
for path in options.folder.glob("*.jsonl.gz"):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            pages[row["url"]] = page = path.name, row["title"]
            texts[page] += f"\n{row['text']}"

counts = Counter()
for path in sorted(options.notes.glob("*/*.toml")):
    note = tomllib.loads(path.read_text("utf-8"))
    urls = {source["url"] for source in note["checked_against"]}
    for url in urls - set(pages):
        counts["links that are in no source"] += 1
        print(f"{path.stem}: no such page: {url}")
    source = "\n".join(texts[page] for page in {pages[url] for url in urls & set(pages)})
    known, wording = figures(source), runs(source)
    counts["notes with a source" if source else "notes with no source"] += 1
    for sentence in (sentence for part in note["sections"].values() for sentence in part):
        counts["sentences"] += 1
        if runs(sentence) & wording:
            counts["sentences that follow a source's words"] += 1
            print(f"{path.stem}: copied: {sentence}")
        for amount, written in figures(sentence).items():
            found = "no source" if not source else "matched" if amount in known else "unmatched"
            counts[f"figures, {found}"] += 1
            if found == "unmatched":
                print(f"{path.stem}: {written} is unmatched: {sentence}")
for name, count in sorted(counts.items()):
    print(f"{count:6} {name}")
