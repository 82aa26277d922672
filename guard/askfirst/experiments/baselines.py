"""The first paper's five baselines that read what a model writes, by LM-Polygraph's estimators."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from lm_polygraph import estimators
from lm_polygraph.stat_calculators import SemanticClassesCalculator

from askfirst.backends.engine.fusing import plain_twin
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.engine.placement import INT8
from askfirst.data.examples import Example
from askfirst.experiments.entailment import Entailment
from askfirst.experiments.generations import Generations
from askfirst.experiments.run import Run
from askfirst.profiles.recipe import SETS
from askfirst.training.controls import text_of

METHODS = ("MSP", "Mean token entropy", "Semantic entropy", "SAR", "RAUQ")
SYSTEM = SETS.prompts["open"].system


@dataclass(frozen=True)
class Sampling:
    nli_model: str
    samples: int
    tokens: int


class Baselines:
    def __init__(self, model: LocalModel, sampling: Sampling, run: Run) -> None:
        self._model, self._sampling, self._run = model, sampling, run
        self._entailment = Entailment(sampling.nli_model, model.device, model.precision in INT8)
        self._eager = plain_twin(model.network, "eager")

    def generations(self, example: Example) -> Generations:
        messages = [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": text_of(example)},
        ]
        chance, sampling = self._run.chance(example), self._sampling
        seeds = [chance.getrandbits(32) for _ in range(sampling.samples)]
        prompt = self._model.template.chat(messages)
        return Generations(
            self._model, self._eager, self._entailment, prompt, seeds, sampling.tokens
        )

    def estimate(self, method: str, generations: Generations) -> float:
        """Higher is less certain. Estimators keep state, so threads cannot share one."""
        statistics: Any = generations
        if method == "Semantic entropy":
            estimator, statistics = estimators.SemanticEntropy(), _with_classes(generations)
        elif method == "RAUQ":
            heads = self._eager.config.get_text_config().num_attention_heads
            estimator = estimators.RAUQ(n_layers=self._model.depth, n_heads=heads, instruct=True)
        else:
            estimator = {
                "MSP": estimators.MaximumSequenceProbability,
                "Mean token entropy": estimators.MeanTokenEntropy,
                "SAR": estimators.SAR,
            }[method]()
        return float(estimator(statistics)[0])

    def scores(self, name: str, examples: Sequence[Example]) -> dict[str, Sequence[float]]:
        def score(example: Example) -> list[float]:
            generations = self.generations(example)
            return [self.estimate(method, generations) for method in METHODS]

        models = self._model.revision, self._model.precision, self._entailment.revision
        job = METHODS, models, astuple(self._sampling), self._run.seed, SYSTEM
        rows = self._run.each(f"Baselines on {name}", job, score, examples)
        return dict(zip(METHODS, zip(*rows, strict=True), strict=True))


def _with_classes(generations: Generations) -> dict[str, Any]:
    """The samples, with those that entail each other grouped."""
    statistics: dict[str, Any] = {
        name: generations[name] for name in ("sample_texts", "sample_log_probs")
    }
    judged = {"semantic_matrix_classes": np.array(generations["entails"]), "entailment_id": True}
    return statistics | dict(SemanticClassesCalculator()(statistics | judged, [], None))
