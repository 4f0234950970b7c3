"""A tiny language model in the real Trainer. As a program it is for two ranks under torchrun."""

import math
import tempfile

import pytest
import torch
import transformers

from torchmetrics_lite import ByGroup, Resampled
from torchmetrics_lite.huggingface import for_trainer

from ..helpers import generator
from .test_tokens import all_five, by_formula

VOCABULARY = 37


def trainer_for(model, data, folder, ours, collator=None, **arguments):
    quiet = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_strategy": "no"}
    arguments = transformers.TrainingArguments(folder, per_device_eval_batch_size=4, **quiet | arguments)
    return transformers.Trainer(model, arguments, collator, data, data, **ours)


def language_model(vocabulary=VOCABULARY):
    torch.manual_seed(0)
    sizes = {"vocab_size": vocabulary, "n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 0.5}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(bos_token_id=0, eos_token_id=0, **sizes)).eval()


def documents():
    """Eleven, which fill no batch on any number of ranks. The later ones are longer."""
    ids = torch.randint(VOCABULARY, (11, 15), generator=generator())
    return [{"input_ids": x[: 4 + i], "labels": x[: 4 + i], "groups": i % 2, "cluster": i} for i, x in enumerate(ids)]


def padded(rows):
    batch = {name: torch.tensor([row[name] for row in rows]) for name in ("groups", "cluster") if name in rows[0]}
    for name, filler in (("input_ids", 0), ("labels", -100)):
        batch[name] = torch.nn.utils.rnn.pad_sequence([row[name] for row in rows], True, filler)
    return batch


def expected_of(model, rows, suffix=""):
    batch = padded(rows)
    logits = model.eval()(batch["input_ids"], return_dict=True).logits.detach()
    found = by_formula(logits[:, :-1], batch["labels"][:, 1:])
    return {f"eval_{name}{suffix}": value.item() for name, value in found.items()}


def assert_logged(logged, expected):
    assert {name: logged[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert all(map(math.isfinite, expected.values()))


def check_by_source(folder, **arguments):
    model, data, metrics = language_model(), documents(), Resampled(ByGroup(all_five(VOCABULARY), ["a", "b"]))
    ours = for_trainer(metrics, shift=True, further_labels=["groups", "cluster"])
    trainer = trainer_for(model, data, folder, ours, padded, label_names=["labels", "groups", "cluster"], **arguments)
    for _ in range(2):
        assert_logged(trainer.evaluate(), expected_of(model, data) | expected_of(model, data[1::2], "/b"))
        assert sum(metrics.compute().rows.values()) == sum(len(row["labels"]) - 1 for row in data)


def check_training(folder, **arguments):
    """The evaluation at the start is of the untrained model, and the last of the trained one."""
    model, data = language_model(), documents()
    before, schedule = expected_of(model, data), {"eval_on_start": True, "eval_strategy": "steps", "eval_steps": 1}
    ours = for_trainer(all_five(VOCABULARY), shift=True)
    trainer = trainer_for(model, data, folder, ours, padded, max_steps=2, learning_rate=0.1, **schedule, **arguments)
    trainer.train()
    first, _, last = (entry for entry in trainer.state.log_history if "eval_top1" in entry)
    assert_logged(first, before)
    assert_logged(last, expected_of(model, data))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for check in (check_by_source, check_training):
            for in_batches in (False, True):
                check(temporary, batch_eval_metrics=in_batches, ddp_backend="gloo")
    assert torch.distributed.get_world_size() == 2
    print("passed")
