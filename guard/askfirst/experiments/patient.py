"""A simulated patient, who knows a MediQ case's facts and gives only those that are asked for."""

import re
from collections.abc import Sequence

from askfirst.conversation.bank import Fact
from askfirst.data.examples import Example
from askfirst.errors import InputError
from askfirst.experiments.samples import options_of, right_option

UNKNOWN = "I don't know."
SPAN = r"(?:minute|hour|day|week|month|year)s?"
# Words, and not a model: a small one invents facts, and results would depend on which it was.
CUES: dict[Fact, str] = {
    "age": rf"{SPAN}[- ]old|aged?\b|newborn",
    "symptom": r"symptom|complain|present(?:s|ed|ing) |reports?\b|denie[sd]|experienc|feel|"
    r"pain|ache|fever|cough|nausea|vomit|diarrh|itch|rash|swell|swollen|bleed|fatigue|breath",
    "location": r"locat|left\b|right\b|bilateral|upper|lower|head\b|scalp|face|neck|chest|back\b|"
    r"abdom|trunk|arms?\b|hands?\b|legs?\b|knee|foot|feet|extremit",
    "duration": rf"{SPAN}\b(?![- ]old)|since|ago\b|began|started|onset|yesterday",
    "severity": r"sever|mild|moderate|wors|improv|progress|intens|distress|unable",
    "medicine": r"medicat|medicine|drug|tak(?:es|ing)\b|prescri|treat|therap|antibiotic",
    "dose": r"dos(?:e|age)|\d+ ?(?:mg|mcg|units)\b(?!/)|tablet",
    "history": r"history|allerg|diagnosed|medicat|smok|alcohol|surgery|diabet|hypertens|chronic",
    "pregnancy": r"pregnan|gestation|gravid|breastfe|menstru|postpartum",
    "test": r"test|lab(?:orator|s?\b)|level|count|serum|culture|biops|x-ray|ct\b|mri\b|ecg\b|"
    r"ultraso|imaging|exam|reveal|show|pressure|pulse|temperature|\w+/d?l\b",
    "contradiction": r"(?!)",
}


class Patient:
    def __init__(self, case: Example) -> None:
        context, facts = case.row.get("context"), case.row.get("facts")
        if not (context and isinstance(context, list) and isinstance(facts, list)):
            raise InputError(f"{case.place}: context and facts must be lists of sentences.")
        right_option(case)
        stem = f"{str(context[0]).rstrip('. ')}. {case.row.get('question', '')}"
        self.opening = Example.of(stem, options_of(case), case.place, answer=case.row["answer"])
        self._unsaid = [re.sub(r"^\d+\.\s+", "", str(fact)) for fact in facts]

    def reply(self, asked: Sequence[Fact]) -> str:
        cues = [re.compile(rf"\b(?:{CUES[kind]})", re.IGNORECASE) for kind in asked]
        said = [fact for fact in self._unsaid if any(cue.search(fact) for cue in cues)]
        self._unsaid = [fact for fact in self._unsaid if fact not in said]
        return " ".join(said) or UNKNOWN
