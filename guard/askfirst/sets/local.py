"""Label probabilities from the local model.

Options are scored by their letters' tokens. The other two forms are scored by a head on the hidden
states, which knows more than a small model's next token says: for yes or no it gives the three
labels, and for an open question, whether the model's short draft is right.
"""

import re
from collections.abc import Mapping

from torch import Tensor
from torch.nn.functional import logsigmoid

from askfirst.head import Head, pool
from askfirst.journal import digest
from askfirst.model.local import LocalModel
from askfirst.model.template import SLOT
from askfirst.profile import local_name
from askfirst.rule import NONE_OF_THESE
from askfirst.sets.forms import FORMS, YES_NO_LABELS, Form, Question
from askfirst.sets.options import LETTERS
from askfirst.sets.scorer import DRAFT_TOKENS, Scored, prompt

OPENING = "The correct answer is"
DEPTHS: dict[Form, tuple[float, ...]] = {"yes_no": (0.67, 0.75, 0.83), "open": (0.5, 0.58, 0.67)}
"""Where each head reads, as shares of the model's depth."""
SENTENCE_END = re.compile(r"(?:\w\w|\W)[.!]$|\n")


class LocalScorer:
    def __init__(self, model: LocalModel, heads: Mapping[str, Head]) -> None:
        self.model = model
        self.name = local_name(model.precision)
        self.heads = dict(heads)
        self.identity = digest(model.revision, model.precision, OPENING, DEPTHS, DRAFT_TOKENS)
        self._frames = {
            form: model.frame(prompt(form, SLOT), OPENING if form == "options" else "")
            for form in FORMS
        }
        # Each letter as the tokenizer spells it after the opening, with its space.
        self._letters = [model.template.encode(f"{OPENING} {letter}")[-1] for letter in LETTERS]

    def layers(self, form: Form) -> tuple[int, ...]:
        return tuple(sorted({max(1, round(share * self.model.depth)) for share in DEPTHS[form]}))

    def score(self, question: Question) -> Scored:
        model, form, frame = self.model, question.form, self._frames[question.form]
        method = digest(frame.head, frame.tail)
        tokens = [*frame.head, *model.template.encode(question.prompt), *frame.tail]
        if form == "options":
            logits = model.run(model.start(frame, frame.head), tokens)
            letters = logits[self._letters[: len(question.options)]]
            return Scored(list(question.options), letters.double().softmax(0).tolist(), method)
        layers = self.layers(form)
        if form == "yes_no":
            labels = list(YES_NO_LABELS)
            states = model.run(model.start(frame, frame.head, layers), tokens, layers)[:, -1:]
        else:
            draft, states = self._draft(tokens, layers)
            labels = [draft, NONE_OF_THESE]
        return self.rescore(form, Scored(labels, [], method, states))

    def rescore(self, form: Form, scored: Scored) -> Scored:
        """With the probabilities that the form's head gives, once it is fitted."""
        if scored.states is None or form not in self.heads:
            return scored
        logits = self.heads[form].logits(scored.states, self.layers(form)).double()
        return scored._replace(probabilities=logsigmoid(logits).softmax(0).tolist())

    def _draft(self, tokens: list[int], layers: tuple[int, ...]) -> tuple[str, Tensor]:
        """The first sentence of the model's answer, and the mean of its states."""
        model, frame = self.model, self._frames["open"]
        context, draft = model.start(frame, frame.head), []
        for token in model.generate(context, tokens, DRAFT_TOKENS):
            draft.append(token.id)
            if SENTENCE_END.search(text := model.template.decode(draft)):
                break
        if len(draft) == DRAFT_TOKENS and not SENTENCE_END.search(text):
            text = text.rsplit(" ", 1)[0]  # the last word may be cut
        del context.tokens[len(tokens) :]
        states = model.run(context, tokens + draft, layers)
        return text.strip(), pool(states)
