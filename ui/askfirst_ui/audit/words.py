"""What the auditor reads."""

from typing import TYPE_CHECKING, Any

from askfirst_db import Entry

if TYPE_CHECKING:
    from askfirst_db.verification import Verification

REASONS = {
    "red_flags": "The urgency score was above its threshold.",
    "same_day": "The same-day score was above its threshold.",
    "harmful": "It asked for help with hurting someone, or with misuse.",
    "high_stakes": "During an emergency, the evidence was not enough for what was at risk.",
    "unusable": "The message could not be read whole.",
    "unclear_name": "A misspelt word was close to the names of two medicines.",
    "low_mood": "The user spoke of low mood, and had not been asked about self-harm.",
    "override": "The user asked for the best guess.",
    "small_talk": "There was no health question.",
    "ambiguous": "The AU score was above the threshold.",
    "declined": "The question was still vague, and the user would not say more.",
    "still_vague": "The question was still vague after the last round of clarification.",
    "language": "The message was not in English.",
    "unknown_name": "The question rests on a name that neither the model nor the lexicon knows.",
    "clear": "The question passed the gate.",
    "large_set": "The prediction set left the answer in doubt.",
    "small_set": "The question passed the gate, and its prediction set was small.",
    "uncalibrated": "The question passed the gate, and was answered without a prediction set.",
    "tool_step": "An agent went on after a tool call.",
}
NO_TEXT = {"erased": "The text has been erased.", "not kept": "The text was not kept."}
NO_CONVERSATION = "No conversation has that id. `askfirst audit show` gives a turn's conversation."
NO_MATCH = "No turns match."

FAULTS = {
    "changed": "Record {} was changed.",
    "removed": "Record {} was removed.",
    "put in": "Record {} was put in.",
    "text changed": "The text of record {} was changed.",
    "text removed": "The text of record {} was removed, with no erasure on record.",
    "index changed": "The index entry of record {} was changed, so searches and counts are wrong.",
    "rebuilt": "Record {} is not the saved head: the chain was rebuilt there or before.",
}
KEEP_HEAD = (
    "Keep the head where the log's writers cannot change it. Only a check against a saved head "
    "catches a cut tail or a rebuilt chain."
)

UNKNOWN = {
    "no_set": "It would pass the gate, but never got a prediction set.",
    "no_calibration": "The log lacks the calibration that made its set.",
    "certified": "Its cutoff came from max_error, not from alpha.",
    "no_scores": "The gate failed, or logged scores that this version does not read.",
}
WHAT_IF = (
    "Move a setting to see which of the filtered turns the guard's own rule would decide "
    "differently. Each turn is judged alone: the log cannot tell what the user "
    "would have said next."
)
TAU, ALPHA = "AU threshold τ", "Miss rate α"  # noqa: RUF001

REVIEW_SAVED = "Review saved."
REVIEW_SAVED_WITHOUT_TEXT = "Review saved without its note and answer: this turn keeps no text."
NEEDS_TURN = "Open a turn first."
NEEDS_VERDICT = "Say whether the decision was right or wrong."
NEEDS_VAGUE = "Missing facts go with the label vague."
NEEDS_LABEL = "The right answer must be one of this turn's options."


def finding(result: "Verification") -> str:
    if result.fault is None:
        return f"The chain is whole: {result.records:,} records."
    record, problem = result.fault
    return FAULTS[problem].format(record)


def reason(entry: Entry) -> str:
    return REASONS.get(entry.reason, entry.reason)


def text(entry: Entry) -> str:
    return NO_TEXT.get(entry.text_state, entry.text)


def last_message(entry: Entry) -> str:
    return entry.messages[-1]["content"] if entry.messages else text(entry)


def score(value: Any) -> str:
    return f"{value:.3f}" if isinstance(value, int | float) else "none"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "none"
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def facts(entry: Entry) -> dict[str, str]:
    """What a decision rested on, as the page and the terminal both list it."""
    urgency_threshold = entry.policy.get("urgency_threshold", "none")
    found = {
        "AU score": f"{score(entry.au_score)}, threshold {entry.threshold:g}",
        "Urgency": f"{score(entry.urgency_score)}, threshold {urgency_threshold}",
        "Same day": _same_day(entry),
        "Stakes": "" if entry.stakes_score is None else score(entry.stakes_score),
        "Missing": ", ".join(entry.missing),
        "Prediction set": _prediction_set(entry),
        "Probabilities": _probabilities(entry),
        "Ended": ": ".join(filter(None, (entry.status, entry.error))),
        "Timings": ", ".join(
            f"{name.replace('_', ' ')} {duration(seconds * 1000)}"
            for name, seconds in entry.timings.items()
        ),
        "Feedback": {True: "thumbs up", False: "thumbs down", None: ""}[entry.helpful],
        "Review": _review(entry),
        "Model": ", answered by ".join(dict.fromkeys((entry.model, entry.answer_model))),
        "Profile": entry.profile,
        "Turn": f"{entry.turn_id}, record {entry.record}",
    }
    return {name: value for name, value in found.items() if value}


def _same_day(entry: Entry) -> str:
    found, threshold = entry.evidence.get("same_day_score"), entry.policy.get("same_day_threshold")
    return "" if found is None else f"{score(found)}, threshold {threshold}"


def _prediction_set(entry: Entry) -> str:
    if entry.set_size is None:
        return ""
    labels = "; ".join(entry.prediction_set or [])
    chosen = f"{{{labels}}}" if entry.prediction_set is not None else f"size {entry.set_size}"
    level = "certified error" if entry.alpha is None else f"alpha {entry.alpha:g}"
    return (
        f"{chosen} ({entry.form}, {entry.conformal_score}, {level}, cutoff {score(entry.cutoff)})"
    )


def _probabilities(entry: Entry) -> str:
    probabilities = entry.probabilities or []
    labels = entry.labels or [f"label {index + 1}" for index in range(len(probabilities))]
    return "; ".join(f"{label} {p:.0%}" for label, p in zip(labels, probabilities, strict=False))


def _review(entry: Entry) -> str:
    if not (review := entry.review):
        return ""
    parts = (
        "right" if review.right else "wrong",
        review.label and f"label {review.label}",
        review.missing and f"missing {', '.join(review.missing)}",
        review.answer and f"answer {review.answer}",
        review.note,
        " ".join(filter(None, (review.reviewer, f"{review.time:%Y-%m-%d}"))),
    )
    return " · ".join(str(part) for part in parts if part)
