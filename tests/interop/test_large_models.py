"""The meta device, `from_pretrained`, and the manual's recipes for Accelerate, FSDP and Lightning's checkpoints."""

import pytest
import torch
from torch.utils.data import DataLoader

from torchmetrics_lite import ByGroup, MeanMetric, MetricCollection, classification as c

from .. import custom
from ..helpers import assert_same, fed, python, run_from_the_manual
from ..registry import Case

pytestmark = pytest.mark.filterwarnings("ignore")

BATCH = Case("BinaryRecall", {}).inputs()


def test_a_subclass_that_is_built_on_meta_keeps_its_defaults():
    with torch.device("meta"):
        model = torch.nn.ModuleDict({"layer": torch.nn.Linear(1, 1), "metric": custom.Summary()})
    assert model.layer.weight.is_meta
    model.to_empty(device="cpu")
    assert_same(fed(model.metric, *BATCH).compute(), fed(custom.Summary(), *BATCH).compute())


def test_a_metric_comes_back_from_meta():
    assert_same(c.BinaryRecall().to("meta").to("cpu")(*BATCH), c.BinaryRecall()(*BATCH))


def test_a_tensor_without_values_is_refused():
    with pytest.raises(ValueError, match="thresholds is on the meta device"):
        c.BinaryROC(torch.empty(3, device="meta"))
    with pytest.raises(ValueError, match="'more' is on the meta device"):
        custom.Errors().add_state("more", torch.empty(3, device="meta"))


def test_from_pretrained_loads_persistent_states(tmp_path):
    import transformers

    def metrics():
        made = {"counts": MetricCollection([c.BinaryRecall(), c.BinaryF1Score()]), "mean": MeanMetric()}
        made |= {"own": custom.Errors(), "curve": c.BinaryAUROC(), "groups": ByGroup(c.BinaryRecall(), 2)}
        for metric in made.values():
            metric.persistent(True)
        return torch.nn.ModuleDict(made)

    class Model(transformers.BertModel):
        def __init__(self, config):
            super().__init__(config)
            self.metrics, self.plain = metrics(), c.BinaryRecall()
            self.post_init()

    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    saved = Model(transformers.BertConfig(vocab_size=8, **sizes))

    def feed(model):
        for name, metric in model.metrics.items():
            metric.update(*BATCH, **({"groups": torch.arange(len(BATCH[0])) % 2} if name == "groups" else {}))

    feed(saved)
    saved.metrics.counts.update(*BATCH, sample_weight=BATCH[0])
    saved.save_pretrained(tmp_path)
    loaded = Model.from_pretrained(tmp_path).to("cpu")
    feed(saved), feed(loaded)
    for name in ("counts", "mean", "own", "groups"):
        assert loaded.metrics[name].flat() == saved.metrics[name].flat()
    assert loaded.metrics.own.update_count == 2
    assert loaded.metrics.curve.compute().isnan()  # A new metric has no keys for the items of a list.
    assert_same(loaded.plain(*BATCH), c.BinaryRecall()(*BATCH))


@pytest.mark.parametrize("stop", [{"max_epochs": 1}, {"max_steps": 2}], ids=["after an epoch", "within one"])
def test_a_resumed_lightning_run_counts_each_row_once(tmp_path, stop):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    from .lightning_runs import QUIET

    scope = run_from_the_manual("checkpoints.md", "Resumable")
    rows = []

    class Counting(scope["Resumable"]):
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

        def on_train_epoch_end(self):
            rows.append(int(self.accuracy.tp + self.accuracy.fp + self.accuracy.tn + self.accuracy.fn))

    def fit(ckpt_path=None, **length):
        saver = ModelCheckpoint(tmp_path, save_last=True, every_n_train_steps=1 if "max_steps" in length else None)
        trainer = lightning.Trainer(logger=False, callbacks=saver, **length, **QUIET)
        loader = DataLoader(list(zip(torch.randn(40, 8), torch.arange(40) % 2)), 10)
        trainer.fit(Counting(), loader, ckpt_path=ckpt_path)
        return saver.last_model_path

    path = fit(**stop)
    rows.clear()
    fit(path, max_epochs=2)
    assert set(rows) == {40}


@pytest.mark.exhaustive
def test_accelerate_and_fsdp_count_each_row_once():
    launcher = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2)
    assert python(*launcher, "-m", "tests.interop.sharded_runs").stdout.count("passed") == 2
