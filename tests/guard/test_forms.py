import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askfirst.answer import agreement
from askfirst.conversation.options import split_options
from askfirst.conversation.phrasing import is_yes_no
from askfirst.conversation.question import read_question
from askfirst.conversation.turns import Turn
from askfirst.data.examples import CORPUS, Example, read_examples


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Which is an NSAID?\nA. Aspirin\nB. Insulin\nAnswer:", ("A. Aspirin", "B. Insulin")),
        ("which is an nsaid a) aspirin b) insulin", ("A. aspirin", "B. insulin")),
        (
            "Which is it? (1) aspirin, (2) insulin or (3) zinc",
            ("1. aspirin", "2. insulin", "3. zinc"),
        ),
        ("Scurvy is a lack of\nA. Vitamin B.\nB. Vitamin C.", ("A. Vitamin B.", "B. Vitamin C.")),
        ("Best dose?\n1. 2.5 mg\n2. 5 mg", ("1. 2.5 mg", "2. 5 mg")),
        ("A. Aspirin\nB. Insulin\nWhich is an NSAID?", ("A. Aspirin", "B. Insulin")),
        ("My symptoms:\n1. fever\n2. cough\nWhat could it be?", ()),
        ("I have 1) a fever 2) a cough. Which doctor should I see?", ()),
        ("What could cause this? 1. fever 2. cough", ()),
        ("Which doctor treats these symptoms: a) fever b) cough", ()),
        ("Two things:\n1. Is it catching?\n2. Can I work?", ()),
        ("Is hepatitis A. worse than flu?", ()),
        ("My mum takes:\n1. warfarin\n2. aspirin\nWhich painkiller is safe?", ()),
        ("I am on 1. warfarin 2. aspirin. What is the best painkiller for me?", ()),
        ("Is it safe to combine:\n1. warfarin\n2. aspirin", ()),
        ("Day 1: fever. Day 2: rash. What is most likely?", ()),
        ("I take vitamin A. I also take vitamin B. Is that safe?", ()),
        ("Which? A. Vitamin B. B. Vitamin C.", ("A. Vitamin B.", "B. Vitamin C.")),
    ],
)
def test_options(text, options):
    assert split_options(text)[1] == options


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Can I drink on amoxicillin?", True),
        ("I'm 30. Is it safe to run with a cold? Thanks.", True),
        ("got a cold can i swim", True),
        ("Can you catch shingles?", True),
        ("Can you tell me about gout?", False),
        ("What can I take for a cold?", False),
        ("Is ice or heat better for a sprain?", False),
        ("When should I take it?", False),
        ("Should I take ibuprofen or paracetamol?", False),
        ("Is it viral or bacterial?", False),
        ("Is coffee bad for me or not?", True),
        ("Can you name the side effects of statins?", False),
        ("Can I ask what the highest dose is?", False),
        ("Was diagnosed with gout last week, need diet tips", False),
        ("Do not know what dose to take", False),
    ],
)
def test_yes_or_no(text, expected):
    assert is_yes_no(text) is expected


def test_added_facts_join_the_question():
    reply = Turn("34, no", "clarify", "- How old are you?")
    question = read_question([Turn("Can I take aspirin?"), reply])
    assert question.form == "yes_no"
    assert question.text == "(How old are you?) 34, no\nCan I take aspirin?"


@pytest.mark.parametrize("reply", ["am 34, no meds", "2 days maybe?", "I'm 34, does that matter?"])
def test_a_reply_does_not_replace_the_question(reply):
    question = read_question([Turn("What dose can I take?"), Turn(reply, "clarify")])
    assert (question.form, question.text) == ("open", f"{reply}\nWhat dose can I take?")


def test_the_package_has_300_questions_of_each_form_and_none_fits_the_gate():
    examples = read_examples(CORPUS / "sets")
    forms = [read_question(example.turns).form for example in examples]
    assert forms == [example.row["form"] for example in examples]
    assert min(map(forms.count, ("options", "yes_no", "open"))) >= 300
    assert not set(map(key, examples)) & set(map(key, read_examples(CORPUS / "gate")))


def key(example: Example):
    return "".join(c for turn in example.turns for c in turn.text.lower() if c.isalnum())


@pytest.mark.parametrize(
    ("form", "label", "text", "shown"),
    [
        ("yes_no", "yes", " It helps. Actually, no, it does not.", " It helps."),
        ("yes_no", "yes", " No harm is known, no.", " No harm is known, no."),
        ("options", "B. Zinc", " It is a metal. The correct answer is C. Iron", " It is a metal. "),
        ("yes_no", "yes", " It helps. **No**, it does not.", " It helps."),
        ("yes_no", "yes", " No it is not safe.", ""),
        ("options", "A. Zinc", " So the correct answer is B", " So "),
        ("options", "A. Zinc", " The answer is option B because", " "),
        ("options", "B. Zinc", " The answer is B. Zinc", " The answer is B. Zinc"),
    ],
)
@settings(derandomize=True, database=None, max_examples=10)
@given(size=st.integers(1, 30))
def test_an_answer_ends_before_it_contradicts_its_label(form, label, text, shown, size):
    censor, passed = agreement.Censor(agreement.contradiction(form, label)), ""
    for start in range(0, len(text), size):
        passed += "" if censor.ended else censor.feed(text[start : start + size])
    assert passed + censor.feed("", last=True) == shown
