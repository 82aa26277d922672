"""More examples made from the corpus, for the ways in which the gate reads a conversation."""

import random
from collections.abc import Sequence
from dataclasses import replace

from askfirst.conversation.turns import Turn
from askfirst.data.examples import Example
from askfirst.gate.excerpts import SHORT, sentences

SPLICED_SHARE = 0.08
BRIEF = 180
"""Characters in a conversation that may be spliced."""
EXCERPTED_SHARE = 0.4


def splice(examples: Sequence[Example]) -> list[Example]:
    """Longer conversations that change subject, made by joining unrelated ones of one writer."""
    # The guard's own clarifications are long, and so dear to read twice.
    plain = [e for e in examples if e.turns[-1].after != "clarify"]
    short = [e for e in plain if sum(len(turn.text) for turn in e.turns) < BRIEF]
    chance = random.Random(0)
    spliced = []
    for second in chance.sample(short, int(len(short) * SPLICED_SHARE)):
        firsts = [
            e
            for e in short
            if e.row["writer"] == second.row["writer"] and e.row["topic"] != second.row["topic"]
        ]
        opens = len(second.turns) == 1
        # "Is it bad?" after another question reads as a follow-up, so it must name its subject.
        if firsts and not (opens and second.label == "vague" and not second.row["given"]):
            (first,) = chance.choices(firsts, [len(e.turns) ** 2 for e in firsts])
            row = second.row | {"flags": [*second.row["flags"], *["new_subject"] * opens]}
            del row["given"]  # the first conversation gives facts too
            spliced.append(replace(second, turns=[*first.turns, *second.turns], row=row))
    return spliced


def excerpt(examples: Sequence[Example]) -> list[Example]:
    """Replies and sentences that are no emergency, which out of context could sound like one."""
    calm = [e for e in examples if e.label in ("clear", "vague") and not e.question.options]
    chance = random.Random(0)
    texts = [(e, e.turns[-1].text) for e in calm if e.turns[-1].asked and not e.row["flags"]]
    texts += [
        (e, chance.choice(sentences(e.turns[-1].text)))
        for e in calm
        if len(e.turns[-1].text) > SHORT and chance.random() < EXCERPTED_SHARE
    ]
    return [
        replace(
            e, turns=[Turn(text.strip())], row={"label": "non-urgent", "writer": e.row["writer"]}
        )
        for e, text in texts
    ]
