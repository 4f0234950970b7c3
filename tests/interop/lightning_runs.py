"""A LightningModule that logs our metrics. Run as a script, it validates on two processes."""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

from torchmetrics_lite import ByGroup, MetricCollection, Resampled, classification as c
from torchmetrics_lite.distributed import EvalSampler

# Made before Lightning or torchmetrics is imported, when this runs as a script.
EARLY = (
    c.MulticlassAccuracy(3, average="micro"),
    MetricCollection([c.MulticlassF1Score(3), c.MulticlassRecall(3), c.MulticlassAUROC(3)], prefix="val_"),
)

import lightning  # noqa: E402

_source = torch.Generator().manual_seed(0)
TARGET = torch.randint(3, (41,), generator=_source)
LOGITS = torch.randn(41, 3, generator=_source) + torch.eye(3)[TARGET]
SITES = torch.arange(41) % 2
QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}


class Model(lightning.LightningModule):
    """Its input is already the logits, so that what it should log is known."""

    def __init__(self, accuracy, validation):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))
        self.accuracy, self.validation, self.training_set = accuracy, validation, validation.clone(prefix="train_")

    def training_step(self, batch):
        self.accuracy(*batch)
        self.training_set(*batch)
        self.log("accuracy", self.accuracy, on_step=True, on_epoch=True)
        self.log_dict(self.training_set, on_step=True, on_epoch=True)
        return self.unused**2

    def validation_step(self, batch):
        self.validation.update(*batch)
        self.log_dict(self.validation)

    def train_dataloader(self):
        return DataLoader(TensorDataset(LOGITS, TARGET), 20)

    def val_dataloader(self):
        return DataLoader(data := TensorDataset(LOGITS, TARGET), 10, sampler=EvalSampler(data))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class PartedModel(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))
        accuracy = c.MulticlassAccuracy(3, average="micro")
        self.training_set, self.validation, self.by_site = (
            Resampled(accuracy),
            Resampled(accuracy),
            ByGroup(accuracy, 2),
        )

    def training_step(self, batch):
        self.training_set(*batch[:2])
        self.log("accuracy", self.training_set, on_step=True, on_epoch=True)
        return self.unused**2

    def validation_step(self, batch):
        logits, target, site, patient = batch
        self.validation.update(logits, target, cluster=patient)
        self.by_site.update(logits, target, groups=site)
        self.log("val_accuracy", self.validation)

    def on_validation_epoch_end(self):
        self.log_dict({"worst": self.by_site.compute().worst()[1], "low": self.validation.confidence_interval().low})
        self.by_site.reset()

    def train_dataloader(self):
        return DataLoader(TensorDataset(LOGITS, TARGET, SITES, torch.arange(41) // 2), 20)

    val_dataloader = train_dataloader
    configure_optimizers = Model.configure_optimizers


if __name__ == "__main__":
    trainer = lightning.Trainer(
        devices=2, strategy="ddp_fork", max_epochs=2, logger=False, enable_checkpointing=False, **QUIET
    )
    trainer.fit(Model(*EARLY))
    torch.save(dict(trainer.callback_metrics), sys.argv[1])
