"""Lightning, Hugging Face's Trainer and Ignite, each for real."""

import csv

import pytest
import torch
from sklearn import metrics as sk

from torchmetrics_lite import MeanMetric, MetricCollection, Resampled, classification as c
from torchmetrics_lite.functional import entity_f1_score

from ..helpers import assert_close, fed, generator, python

pytestmark = pytest.mark.filterwarnings("ignore")


def expected(logits, target, prefix="", postfix=""):
    labels = logits.argmax(1)
    values = {
        "F1Score": sk.f1_score(target, labels, average="macro"),
        "Recall": sk.recall_score(target, labels, average="macro"),
    }
    values["AUROC"] = sk.roc_auc_score(target, logits.softmax(1), multi_class="ovr")
    return {f"{prefix}Multiclass{name}{postfix}": value for name, value in values.items()}


def assert_logged(logged, want):
    assert_close([float(logged[name]) for name in want], list(want.values()))


def test_lightning_logs_on_step_and_on_epoch(tmp_path):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint
    from lightning.pytorch.loggers import CSVLogger

    from .lightning_runs import EARLY, LOGITS, QUIET, TARGET, Model

    model, best = (
        Model(*(metric.clone() for metric in EARLY)),
        ModelCheckpoint(tmp_path, monitor="val_MulticlassF1Score", mode="max"),
    )
    model.accuracy.persistent(True)
    logger, want = CSVLogger(tmp_path), expected(LOGITS, TARGET, "val_")
    trainer = lightning.Trainer(max_epochs=2, logger=logger, callbacks=best, log_every_n_steps=1, **QUIET)
    assert_logged(trainer.validate(model, verbose=False)[0], want)
    trainer.fit(model)
    right = (LOGITS.argmax(1) == TARGET).float()
    assert_logged(
        trainer.callback_metrics, want | expected(LOGITS, TARGET, "train_", "_epoch") | {"accuracy_epoch": right.mean()}
    )
    assert_close(best.best_model_score, want["val_MulticlassF1Score"])
    with open(f"{logger.log_dir}/metrics.csv") as file:
        steps = [row for row in csv.DictReader(file) if row["accuracy_step"]]
    assert_close([float(row["accuracy_step"]) for row in steps], [part.mean() for part in right.split(20)] * 2)
    assert_logged(steps[1], expected(LOGITS[20:40], TARGET[20:40], "train_", "_step"))
    assert not model.validation["MulticlassRecall"].update_called
    model.load_state_dict(torch.load(best.best_model_path, weights_only=True)["state_dict"])


def test_lightning_with_groups_and_clusters():
    import lightning

    from .lightning_runs import LOGITS, QUIET, SITES, TARGET, PartedModel

    model = PartedModel()
    trainer = lightning.Trainer(max_epochs=2, logger=False, enable_checkpointing=False, **QUIET)
    trainer.fit(model)
    right = (LOGITS.argmax(1) == TARGET).float()
    by_site = [right[site == SITES].mean() for site in range(2)]
    assert_logged(trainer.callback_metrics, {"accuracy_epoch": right.mean(), "accuracy_step": right[40:].mean()})
    assert_logged(trainer.callback_metrics, {"val_accuracy": right.mean(), "worst": min(by_site)})
    whole = fed(Resampled(c.MulticlassAccuracy(3, average="micro")), LOGITS, TARGET, cluster=torch.arange(41) // 2)
    assert_logged(trainer.callback_metrics, {"low": whole.confidence_interval().low})
    assert not (model.training_set.update_called or model.validation.update_called)


@pytest.mark.exhaustive
def test_lightning_on_two_processes(tmp_path):
    from .lightning_runs import LOGITS, TARGET

    python("-m", "tests.interop.lightning_runs", tmp_path / "logged.pt", CUDA_VISIBLE_DEVICES="")
    assert_logged(torch.load(tmp_path / "logged.pt"), expected(LOGITS, TARGET, "val_"))


@pytest.mark.parametrize("in_batches", [False, True])
def test_hugging_face_trainer(tmp_path, in_batches):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertForTokenClassification(
        transformers.BertConfig(vocab_size=20, num_labels=3, **sizes)
    ).eval()
    tokens, labels = torch.randint(20, (11, 6)), torch.randint(3, (11, 6))
    labels[torch.arange(6) >= torch.randint(2, 7, (11, 1))] = -100
    kinds = c.MulticlassF1Score, c.MulticlassRecall, c.MulticlassAUROC
    metrics = MetricCollection([kind(3, ignore_index=-100, sync_on_compute=False) for kind in kinds])

    def compute_metrics(prediction, compute_result=True):
        metrics.update(prediction.predictions.swapaxes(1, 2), prediction.label_ids)
        if compute_result:
            result = {name: value.item() for name, value in metrics.compute().items()}
            metrics.reset()
            return result
        return None

    arguments = transformers.TrainingArguments(
        tmp_path,
        per_device_eval_batch_size=4,
        batch_eval_metrics=in_batches,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )
    data = [{"input_ids": row, "labels": truth} for row, truth in zip(tokens, labels)]
    trainer = transformers.Trainer(model, arguments, eval_dataset=data, compute_metrics=compute_metrics)
    want = expected(model(tokens).logits.detach()[labels >= 0], labels[labels >= 0], "eval_")
    for _ in range(2):
        assert_logged(trainer.evaluate(), want)


def test_entities_in_the_hugging_face_trainer(tmp_path):
    import transformers
    from seqeval.metrics import f1_score

    tags, sizes = ["O", "B-PER", "I-PER"], {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    model = transformers.BertForTokenClassification(
        transformers.BertConfig(vocab_size=20, num_labels=3, **sizes)
    ).eval()
    tokens, labels = torch.randint(20, (40, 6)), torch.tensor([0, 1, 2, -100])[torch.randint(4, (40, 6))]

    def entity_metrics(prediction):
        return {"f1": entity_f1_score(prediction.predictions, prediction.label_ids, tags).item()}

    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[], disable_tqdm=True)
    data = [{"input_ids": row, "labels": truth} for row, truth in zip(tokens, labels)]
    logged = transformers.Trainer(model, arguments, eval_dataset=data, compute_metrics=entity_metrics).evaluate()
    both = labels, model(tokens).logits.argmax(2)
    texts = [[[tags[i] for i in row[truth >= 0]] for row, truth in zip(x, labels)] for x in both]
    assert 0 < logged["eval_f1"] == pytest.approx(f1_score(*texts))


@pytest.mark.parametrize("as_dict", [False, True])
def test_ignite(as_dict):
    from ignite.engine import Engine

    logits, target = torch.randn(30, 3, generator=generator()), torch.arange(30) % 3
    engine = Engine(lambda _, batch: dict(zip(("y_pred", "y"), batch)) if as_dict else batch)
    c.MulticlassF1Score(3).attach(engine, "MulticlassF1Score")
    c.MulticlassConfusionMatrix(3).attach(engine, "matrix")
    MetricCollection([c.MulticlassRecall(3), c.MulticlassAUROC(3)]).attach(engine, "all")
    state = engine.run(list(zip(logits.split(7), target.split(7))), max_epochs=2)
    assert_logged(state.metrics, expected(logits, target))
    assert state.metrics["matrix"].sum() == 30
    MeanMetric().attach(losses := Engine(lambda _, batch: batch), "loss")
    assert losses.run([1.0, 2.0]).metrics == {"loss": 1.5}
