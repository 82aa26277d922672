"""Tells a yes-or-no question from an open one, by how it is put."""

import re

SENTENCE_END = re.compile(r"(?<=[?!])\s+|(?<=\.)(?<!\b[A-Z]\.)\s+(?!\d)|\n")
CLAUSE_END = re.compile(r"[,;:]\s|\s[-\u2013\u2014]\s")
AUXILIARY = (
    r"(?:am|is|are|was|were|do|does|did|can|could|should|shall|will|would|may|might|must|has|"
    r"have(?= (?:i|you|we|they|there)\b))(?:n'?t|'t)?\b"
)
FILLER = r"(?:(?:and|but|so|also|then|hi|hello|hey|ok|okay|please|yes or no)\W+)*"
YES_NO = re.compile(rf"{FILLER}(?:{AUXILIARY}|(?:safe|ok|okay|true) (?:to|that|or false)\b)", re.I)
# In a message with no punctuation, the question can start anywhere.
INVERTED = re.compile(r"\b(?:(?:can|should|could|do|will|am) i|is (?:it|that|this))\b", re.I)
QUESTION_WORD = r"(?:what|which|who|when|where|why|how)(?:'?s)?\b"
ASKS_OPENLY = re.compile(rf"{FILLER}{QUESTION_WORD}", re.I)
WH = re.compile(r"\b(?:what|which|why|how|where)(?:'?s)?\b", re.I)
# These start like a yes-or-no question, and ask for more.
DISGUISED = re.compile(
    r"(?i)\b(?:can|could|would|will) (?:you|u|someone|anyone) (?:please|pls|tell|explain|help|"
    r"give me|list|name|suggest|recommend|describe|write|summar|show|advise|provide|clarify|"
    r"make me|draft|rewrite|translate|share|elaborate|compare|outline|walk me|define|interpret)"
    r"|\b(?:know|ask|wonder\w*|tell me|sure) (?:what|which|why|how|where|when)\b"
    r"|\bdo you (?:know|have any)\b|\b(?:is|are) there (?:any\w*|something|a way)\b"
    r"|^(?:(?:do|does|did|can|could|will) ?n[o']t (?!i\b|you\b|it\b|they\b|that\b)"
    r"|(?:was|am) (?:\w+(?:ed|ing)|\d+)\b)"
)
EITHER_OR = re.compile(r"(?i)\bor\b(?! (?:not|no|false|more|less|so|two)\b)")


def is_yes_no(text: str) -> bool:
    sentences = [s.strip() for s in SENTENCE_END.split(text.replace("\u2019", "'")) if s.strip()]
    questions = [s for s in sentences if s.endswith("?")] or sentences[-1:]
    clauses = [clause for sentence in questions for clause in CLAUSE_END.split(sentence)]
    last = questions[-1][-500:] if questions else ""
    if DISGUISED.search(last) or EITHER_OR.search(
        CLAUSE_END.split(last)[-1].removeprefix("yes or no")
    ):
        return False
    if any(
        ASKS_OPENLY.match(clause) and not clause.lower().startswith("when ") for clause in clauses
    ):
        return False
    if any(YES_NO.match(clause) for clause in CLAUSE_END.split(last)):
        return True
    return bool(INVERTED.search(last)) and not WH.search(last) and not ASKS_OPENLY.match(last)
