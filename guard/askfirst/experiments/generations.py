"""What a model writes for one question, as the statistics that LM-Polygraph's estimators read."""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from askfirst.backends.engine.context import Context
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.engine.runner import WORKER, Token
from askfirst.experiments.entailment import Entailment
from askfirst.training.metrics import Array


class Greedy(NamedTuple):
    log_likelihoods: list[float]
    entropies: list[float]
    attention: Array
    """(layers * heads, tokens, tokens): from the step that wrote a token, to those before it."""


@dataclass
class Generations:
    """Each statistic is computed when it is first read, so a method pays only for its own."""

    model: LocalModel
    eager: Any
    """The same network under plain attention, which returns its weights."""
    entailment: Entailment
    prompt: list[int]
    seeds: list[int]
    """One for each sample."""
    limit: int

    def __post_init__(self) -> None:
        # Before Python 3.12 a cached_property locks its whole class, which would stop batching.
        self._greedy = cache(self._write)
        self._samples = cache(self._sample)
        self._between = cache(self._compare)

    def __getitem__(self, name: str) -> list[Any]:
        return [getattr(self, name)]  # estimators take batches

    def _write(self) -> Greedy:
        return WORKER.submit(write_greedily, self.eager, self.prompt, self.limit).result()

    @property
    def greedy_log_likelihoods(self) -> list[float]:
        return self._greedy().log_likelihoods

    @property
    def entropy(self) -> list[float]:
        return self._greedy().entropies

    @property
    def attention_all(self) -> Array:
        return self._greedy().attention

    def _sample(self) -> list[list[Token]]:
        context, samples = Context(), []
        for seed in self.seeds:
            del context.tokens[len(self.prompt) - 1 :]  # the samples share one reading of it
            tokens = self.model.generate(context, self.prompt, self.limit, temperature=1, seed=seed)
            samples.append(list(tokens))
        return samples

    @property
    def sample_texts(self) -> list[str]:
        return [self._text(sample) for sample in self._samples()]

    @property
    def sample_log_likelihoods(self) -> list[list[float]]:
        return [[token.log_probability for token in sample] for sample in self._samples()]

    @property
    def sample_log_probs(self) -> list[float]:
        return [sum(sample) for sample in self.sample_log_likelihoods]

    def _compare(self) -> list[Array]:
        texts = self.sample_texts
        judged = self.entailment.judge(list(itertools.product(texts, texts)))
        return [values.reshape(len(texts), len(texts)) for values in judged]

    @property
    def entails(self) -> Array:
        return self._between()[1]

    @property
    def sample_sentence_similarity(self) -> Array:
        one_way = self._between()[0]
        return np.asarray((one_way + one_way.T) / 2)

    @property
    def sample_token_similarity(self) -> list[Array]:
        """How well each sample follows from itself without each of its tokens."""
        pairs = [
            (self._text(sample[:index] + sample[index + 1 :]), self._text(sample))
            for sample in self._samples()
            for index in range(len(sample))
        ]
        ends = list(itertools.accumulate(map(len, self._samples())))
        return np.split(self.entailment.judge(pairs)[0], ends[:-1])

    def _text(self, tokens: list[Token]) -> str:
        return self.model.template.decode([token.id for token in tokens]).strip()


@torch.inference_mode()
def write_greedily(eager: Any, prompt: list[int], limit: int) -> Greedy:
    tokens = torch.tensor([prompt], device=eager.get_input_embeddings().weight.device)
    # Read apart, so that the prompt's own attention weights are never kept.
    cache = eager(tokens[:, :-1], use_cache=True, logits_to_keep=1).cache
    output = eager.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        cache=cache,
        do_sample=False,
        repetition_penalty=1.0,
        min_new_tokens=2,  # RAUQ needs a token to attend to
        max_new_tokens=limit,
        output_attentions=True,
        output_logits=True,
        return_dict_in_generate=True,
    )
    logs, steps = torch.cat(output.logits).float().log_softmax(-1), output.attentions
    weights = np.zeros((len(steps[0]) * steps[0][0].shape[1], len(steps), len(steps)))
    for step in range(1, len(steps)):
        heads = torch.cat([layer[0, :, -1, -step:] for layer in steps[step]])
        weights[:, step, :step] = heads.float().cpu().numpy()
    chosen = logs.gather(1, output.sequences[0, len(prompt) :, None])[:, 0]
    return Greedy(chosen.tolist(), torch.special.entr(logs.exp()).sum(-1).tolist(), weights)
