"""The models that tests run on."""

import json
import random

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"

NO_SYSTEM_ROLE = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system role') }}"
    "{% endif %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def load(folder, precision="full", device="cpu"):
    from askfirst import Settings
    from askfirst.backends.engine.model import LocalModel

    return LocalModel.load(Settings(model=str(folder), precision=precision, device=device))


def tokens(count, seed=0):
    chance = random.Random(seed)
    return [chance.randrange(100, 8000) for _ in range(count)]


def shrink_corpus(folder, monkeypatch):
    """A sample of the corpus, and a bar that random weights can reach, for a quick first fit."""
    from askfirst.data.examples import CORPUS, FLAGS, read_examples
    from askfirst.training import gate, sets

    chance = random.Random(0)
    for part, count in (("gate", 450), ("sets", 130)):
        every = [example.row for example in read_examples(CORPUS / part)]
        rows = chance.sample(every, count)
        for mark in (*FLAGS, "other", "today", "no") if part == "gate" else ():
            marked = [r for r in every if mark in (*r["flags"], r["label"], r.get("risky"))]
            rows += chance.sample(marked, 14)
        (folder / part).mkdir(parents=True)
        (folder / part / "rows.json").write_text(json.dumps(rows))
    for module in (gate, sets):
        monkeypatch.setattr(module, "CORPUS", folder)
    monkeypatch.setattr(gate, "LEAST_AUROC", 0.5)
