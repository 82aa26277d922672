"""Puts probabilities on a question's labels.

Options are scored by their letters' tokens. For the other two forms, a head on the hidden states
knows more than a small model's next token says: it gives yes, no or it depends, or whether the
model's short draft is right. A model that shows no hidden states is asked instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import logsigmoid

from askfirst.backends.answerer import Answerer
from askfirst.conversation.options import LETTERS
from askfirst.conversation.question import YES_NO_LABELS, Form, Question
from askfirst.profiles.head import Head
from askfirst.profiles.recipe import SetsRecipe
from askfirst_db.entries import NONE_OF_THESE

DEPTHS: dict[Form, tuple[float, ...]] = {"yes_no": (0.67, 0.75, 0.83), "open": (0.5, 0.58, 0.67)}
"""Where a new head reads, as shares of the model's depth."""


class Scored(NamedTuple):
    labels: list[str]
    probabilities: list[float]
    """Empty until the form's head is fitted."""
    states: Tensor | None = None
    """What that head reads."""


@dataclass(frozen=True)
class Scorer:
    answerer: Answerer
    recipe: SetsRecipe
    heads: Mapping[str, Head]

    def layers(self, form: Form) -> tuple[int, ...]:
        """Those that the form's head reads; none where it has no head."""
        depth = self.answerer.depth
        if not depth or form not in DEPTHS:
            return ()
        if form in self.heads:
            return self.heads[form].layers
        return tuple(sorted({max(1, round(share * depth)) for share in DEPTHS[form]}))

    def method(self, form: Form) -> str:
        return self.answerer.method(self.recipe.prompts[form], self.recipe.check)

    def score(self, question: Question) -> Scored:
        answerer, recipe, form, text = self.answerer, self.recipe, question.form, question.prompt
        prompt, layers = recipe.prompts[form], self.layers(form)
        if form == "options":
            letters = LETTERS[: len(question.options)]
            return Scored(list(question.options), answerer.weigh(prompt, text, letters))
        if form == "yes_no":
            labels = list(YES_NO_LABELS)
            if not layers:
                return Scored(labels, answerer.weigh(prompt, text, ("Yes", "No", "It")))
            return self.rescore(form, Scored(labels, [], answerer.read(prompt, text, layers)))
        draft, states = answerer.draft(prompt, text, recipe.draft_tokens, recipe.draft_end, layers)
        labels = [draft, NONE_OF_THESE]
        if not layers:
            check = recipe.check.format(question=text, draft=draft)
            return Scored(labels, answerer.weigh(recipe.prompts["yes_no"], check, ("Yes", "No")))
        return self.rescore(form, Scored(labels, [], states))

    def rescore(self, form: Form, scored: Scored) -> Scored:
        """With the probabilities that the form's head gives, once it is fitted."""
        if scored.states is None or form not in self.heads:
            return scored
        logits = self.heads[form].logits(scored.states, self.layers(form)).double()
        return scored._replace(probabilities=logsigmoid(logits).softmax(0).tolist())
