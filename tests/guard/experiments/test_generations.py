"""What the experiments read from a model, against plain transformers."""

import numpy as np
import pytest
import torch
from exams import DRUGS, make_judge, stems
from transformers import AutoModelForCausalLM

from askfirst import Settings
from askfirst.backends.engine.model import LocalModel
from askfirst.data.examples import Example
from askfirst.experiments.baselines import Baselines, Sampling
from askfirst.experiments.respondents import PROMPT, REASONING, Respondent
from askfirst.experiments.run import Run

EXAMPLE = Example.of(stems(0)[0], DRUGS)


@pytest.fixture(scope="module")
def model(tiny_model):
    return LocalModel.load(Settings(model=str(tiny_model), precision="full"))


@pytest.fixture(scope="module")
def plain(tiny_model):
    network = AutoModelForCausalLM.from_pretrained(tiny_model, attn_implementation="eager")
    return network.float().requires_grad_(False)


@pytest.fixture(scope="module")
def baselines(model, tmp_path_factory):
    return Baselines(model, Sampling(make_judge(tmp_path_factory.mktemp("nli")), 3, 4), Run())


def test_greedy_statistics_match_one_plain_pass(plain, baselines):
    found = baselines.generations(EXAMPLE)
    start = len(found.prompt)
    tokens = plain.generate(torch.tensor([found.prompt]), max_new_tokens=4, do_sample=False)
    output = plain(tokens[:, :-1], output_attentions=True)
    logs = output.logits[0, start - 1 :].log_softmax(-1)
    assert baselines.estimate("MSP", found) == pytest.approx(-logs.amax(-1).sum().item(), rel=1e-4)
    entropy = torch.distributions.Categorical(logits=logs).entropy().mean().item()
    assert baselines.estimate("Mean token entropy", found) == pytest.approx(entropy, rel=1e-4)
    weights = torch.cat(output.attentions, 1)[0, :, start:, start:]
    np.testing.assert_allclose(found.attention_all[:, 1:, :-1], weights, atol=1e-5)


def test_samples_are_seeded_and_each_follows_the_prompt_alone(plain, baselines):
    found = baselines.generations(EXAMPLE)
    assert found.sample_texts == baselines.generations(EXAMPLE).sample_texts
    assert len(set(found.sample_texts)) == 3
    last = torch.tensor([token.id for token in found._samples()[-1]])
    logits = plain(torch.tensor([[*found.prompt, *last[:-1]]])).logits[0, -len(last) :]
    expected = logits.log_softmax(-1).gather(1, last[:, None]).sum().item()
    assert found.sample_log_probs[-1] == pytest.approx(expected, rel=1e-4)
    assert list(map(len, found.sample_token_similarity)) == [4, 4, 4]


@pytest.mark.parametrize("agree", [True, False])
def test_semantic_entropy_merges_the_samples_that_entail_each_other(baselines, agree):
    found = baselines.generations(EXAMPLE)
    found._between = lambda: [None, np.full((3, 3), agree)]
    logs = np.array(found.sample_log_probs)
    expected = -np.logaddexp.reduce(logs) if agree else -logs.mean()
    assert baselines.estimate("Semantic entropy", found) == pytest.approx(expected)


def test_shots_and_reasoning_stand_before_the_letter(model, plain, monkeypatch):
    prompts, run = [], model.run
    monkeypatch.setattr(model, "run", lambda c, tokens: prompts.append(tokens) or run(c, tokens))
    respondent, shots = Respondent.local(model), (("Which?\nA. One\nB. Two", "B"),)
    found = respondent.weigh(EXAMPLE.question, shots, 3)
    text = model.template.decode(prompts[-1])
    marks = [shots[0][0], f"{PROMPT.opening} B.", EXAMPLE.question.prompt, REASONING]
    assert sorted(marks, key=text.index) == marks
    assert text.endswith(PROMPT.opening)
    letters = [model.template.encode(f" {letter}")[0] for letter in "ABCD"]
    expected = plain(torch.tensor(prompts[-1:])).logits[0, -1, letters].softmax(0)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert PROMPT.system not in text
