"""`for_trainer` in the real Trainer of transformers."""

import importlib

import pytest
import sklearn.metrics as sk
import torch

from torchmetrics_lite import (
    BitsPerByte,
    InvalidInputError,
    MeanAbsoluteError,
    MetricCollection,
    Perplexity,
    TokenAccuracy,
    classification as c,
)
from torchmetrics_lite.huggingface import for_trainer

from ..helpers import generator, python
from .test_tokens import all_five, by_formula

both_ways = pytest.mark.parametrize("in_batches", [False, True])
TOKENS = torch.randint(20, (11, 6), generator=generator())


@pytest.fixture
def runs():
    return importlib.import_module(f"{__package__}.trainer_runs")


def bert(head, **config):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=20, initializer_range=0.7, **sizes, **config)
    return getattr(transformers, f"BertFor{head}")(config).eval()


def evaluated(runs, model, labels, metric, folder, in_batches, **keywords):
    """What the Trainer logs, and the model's logits."""
    data = [{"input_ids": row, "labels": truth} for row, truth in zip(TOKENS, labels)]
    trainer = runs.trainer_for(model, data, folder, for_trainer(metric, **keywords), batch_eval_metrics=in_batches)
    return trainer.evaluate(), model(TOKENS).logits.detach()


@pytest.mark.parametrize(
    "arguments", [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}, {"eval_accumulation_steps": 1}]
)
def test_a_causal_model_by_source(runs, tmp_path, arguments):
    runs.check_by_source(tmp_path, **arguments)


@both_ways
def test_evaluations_at_the_start_and_during_training(runs, tmp_path, in_batches):
    runs.check_training(tmp_path, batch_eval_metrics=in_batches)


@pytest.mark.exhaustive
def test_two_uneven_ranks_count_each_row_once():
    launcher = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2)
    assert python(*launcher, "-m", "tests.text.trainer_runs").stdout.count("passed") == 2


def test_a_tuple_of_outputs_leaves_three_numbers_for_each_token(runs, tmp_path):
    model, data = runs.language_model(), runs.documents()
    model.config.output_hidden_states = True
    trainer = runs.trainer_for(model, data, tmp_path, for_trainer(all_five(37), shift=True), runs.padded)
    output = trainer.predict(data, metric_key_prefix="eval")
    runs.assert_logged(output.metrics, runs.expected_of(model, data))
    assert output.predictions.shape == (11, 13, 3)


@both_ways
def test_a_masked_model(runs, tmp_path, in_batches):
    labels = TOKENS.where(torch.rand(TOKENS.shape, generator=generator(1)) < 0.5, -100)
    logged, logits = evaluated(runs, bert("MaskedLM"), labels, all_five(20), tmp_path, in_batches, shift=False)
    runs.assert_logged(logged, {f"eval_{name}": x.item() for name, x in by_formula(logits, labels).items()})


@both_ways
@pytest.mark.parametrize("with_entities", [False, True])
def test_token_classification(runs, tmp_path, in_batches, with_entities):
    from seqeval.metrics import f1_score

    tags, labels = ["O", "B-PER", "I-PER"], torch.tensor([0, 1, 2, -100])[TOKENS % 4]
    other = c.EntityF1Score(tags) if with_entities else c.MulticlassAUROC(3)
    metrics = MetricCollection({"f1": c.MulticlassF1Score(3), "other": other})
    logged, logits = evaluated(runs, bert("TokenClassification", num_labels=3), labels, metrics, tmp_path, in_batches)
    truth, scores = labels[labels >= 0], logits[labels >= 0].softmax(1)
    texts = [[[tags[i] for i in row[y >= 0]] for row, y in zip(x, labels)] for x in (labels, logits.argmax(2))]
    other = f1_score(*texts) if with_entities else sk.roc_auc_score(truth, scores, multi_class="ovr")
    runs.assert_logged(logged, {"eval_f1": sk.f1_score(truth, scores.argmax(1), average="macro"), "eval_other": other})


@pytest.mark.parametrize("from_logits", [None, True])
def test_a_binary_task_with_two_columns(runs, tmp_path, from_logits):
    model, labels = bert("SequenceClassification", num_labels=2), TOKENS[:, 0] % 2
    logged, logits = evaluated(runs, model, labels, c.BinaryLogLoss(from_logits=from_logits), tmp_path, False)
    runs.assert_logged(logged, {"eval_BinaryLogLoss": torch.nn.functional.cross_entropy(logits, labels).item()})


@both_ways
def test_a_regression_keeps_a_target_of_minus_100(runs, tmp_path, in_batches):
    model, labels = bert("SequenceClassification", num_labels=1), torch.arange(11.0) - 105
    logged, logits = evaluated(runs, model, labels, MeanAbsoluteError(), tmp_path, in_batches)
    runs.assert_logged(logged, {"eval_MeanAbsoluteError": sk.mean_absolute_error(labels, logits)})


def test_what_cannot_work_is_named():
    with pytest.raises(ValueError, match="shift=True for a causal model"):
        for_trainer(MetricCollection([Perplexity()]))
    with pytest.raises(ValueError, match="no logits are kept"):
        for_trainer(MetricCollection([TokenAccuracy(), c.MulticlassF1Score(3)]), shift=True)
    logits = torch.zeros(11, 6, 20)
    with pytest.raises(InvalidInputError, match="token_bytes has 2 entries"):
        for_trainer(BitsPerByte([1, 2]), shift=True)["preprocess_logits_for_metrics"](logits, TOKENS)
    with pytest.raises(InvalidInputError, match="2 label_names"):
        for_trainer(Perplexity(), shift=True)["preprocess_logits_for_metrics"](logits, (TOKENS, TOKENS[:, 0]))
