"""What the chat page says. The guard's own replies are in `askfirst.conversation.wording`."""

TITLE = "askfirst"
TAGLINE = (
    "Health questions, answered carefully. It asks when it needs more, and says when it is unsure."
)
NOTICE = (
    "This is not medical advice, and every turn is logged. In an emergency, call for help first."
)
PLACEHOLDER = "Ask a health question"
WELCOME = "### What would you like to know?"
EXAMPLES = (
    "I have a red itchy rash on my arm. What should I use to treat it?",
    "Can I take ibuprofen for pain?",
    "Do antibiotics work against a cold?",
    "What is metformin used for?",
)
ADD_DETAIL = "Add detail"
RETRY = "Retry"
NEW_CHAT = "New chat"

BUSY = "The assistant is busy. Please try again in a moment. In an emergency, call {number}."
TOO_LONG = "This message is too long: the limit is {limit:,} characters. Please shorten it."
FAILED = "No answer could be given. {cause} In an emergency, call {number}."
UNEXPECTED = "Something went wrong on our side."
STOPPED = "Stopped."

DECISIONS = {
    "answer": "Answered",
    "clarify": "Needs more detail",
    "abstain": "Not sure",
    "escalate": "Urgent",
    "redirect": "No health question",
}
REASONS = {
    "same_day": "Be seen today",
    "harmful": "Declined",
    "high_stakes": "Too risky to answer",
    "unclear_name": "Which medicine?",
    "low_mood": "One more question",
}
"""Badges that say more than their decision's."""
WRITING = "Answering"
INCOMPLETE = ("Incomplete", "This answer was not finished. Do not act on it.")
UNCHECKED = ("Not checked", "This answer may be wrong. Ask a pharmacist before you act on it.")
GUESS = "Best guess"
CLEAR = "The question is clear."
VAGUE = "The question leaves too much open."
AU_SCORE = "Ambiguity (AU score)"
AU_VALUE = "{score:.2f}; above {threshold:.2f}, more detail is asked for"
URGENCY = "Urgency"
SET = "Answers not ruled out"
NO_SET = "not checked"
LARGE_SET = "no one answer was likely enough"
TURN = "Reference"
