"""A model with a regression head and a classification head, some of whose labels are missing, scored by site."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from torchmetrics_lite import ByGroup, MeanAbsoluteError, MetricCollection, R2Score, Resampled, table
from torchmetrics_lite.classification import BinaryAUROC

SITES = ["Lyon", "Oslo", "Pune"]


def made_up_visits(count):
    """Pune's measurements are noisier. A fifth of the blood pressures and a third of the diagnoses are NaN."""
    features, site = torch.randn(count, 8), torch.randint(len(SITES), (count,))
    pressure = 130 + 12 * features[:, :2].sum(1) + 5 * torch.randn(count)
    diagnosis = (features[:, 1:4].sum(1) + torch.randn(count) > 1).float()
    pressure[torch.rand(count) < 1 / 5], diagnosis[torch.rand(count) < 1 / 3] = torch.nan, torch.nan
    return features + 0.7 * (site == 2)[:, None] * torch.randn(count, 8), pressure, diagnosis, site


def predict(model, features):
    pressure, logits = model(features).unbind(1)
    return 130 + 20 * pressure, logits


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(300):
    features, pressure, diagnosis, _ = made_up_visits(128)
    (predicted, logits), measured, diagnosed = predict(model, features), ~pressure.isnan(), ~diagnosis.isnan()
    loss = mse_loss(predicted[measured], pressure[measured]) / 20**2
    loss += binary_cross_entropy_with_logits(logits[diagnosed], diagnosis[diagnosed])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

of_pressure = Resampled(ByGroup(MetricCollection({"MAE": MeanAbsoluteError(), "R²": R2Score()}), SITES))
of_diagnosis = Resampled(ByGroup(BinaryAUROC(), SITES))
with torch.no_grad():
    for _ in range(10):
        features, pressure, diagnosis, site = made_up_visits(256)
        predicted, logits = predict(model, features)
        of_pressure.update(predicted, pressure, groups=site, mask=~pressure.isnan())
        of_diagnosis.update(logits, diagnosis, groups=site, mask=~diagnosis.isnan())

summary = table({"two heads": {"pressure": of_pressure, "diagnosis AUROC": of_diagnosis}})
print(summary.to_text(transpose=True))
