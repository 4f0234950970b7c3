"""A LightningModule that logs our metrics. Run as a script, it validates on two processes."""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

from torchmetrics_lite import MetricCollection, classification as c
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


if __name__ == "__main__":
    trainer = lightning.Trainer(
        devices=2, strategy="ddp_fork", max_epochs=2, logger=False, enable_checkpointing=False, **QUIET
    )
    trainer.fit(Model(*EARLY))
    torch.save(dict(trainer.callback_metrics), sys.argv[1])
