"""From a CSV of predictions to a paper's table and figures, in out/. It makes up its data if there is none."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from torchmetrics_lite import ByGroup, MetricCollection, Resampled, classification as c, table

(out := Path("out")).mkdir(exist_ok=True)
if not (out / "predictions.csv").exists():
    random, patient = np.random.default_rng(0), np.arange(300).repeat(4)
    ill, site = (random.random(300) < 0.35)[patient], random.choice(["Lyon", "Oslo", "Pune"], 300)[patient]
    logit = np.where(site == "Pune", 1.4, 3) * (ill - 0.5) - 0.5 + random.normal(size=300)[patient]
    made = {"patient": [f"P{i:03}" for i in patient], "site": site, "truth": np.where(ill, "malignant", "benign")}
    made |= {name: 1 / (1 + np.exp(-random.normal(logit, sd))) for name, sd in {"ours": 0.4, "baseline": 1.3}.items()}
    pd.DataFrame(made).to_csv(out / "predictions.csv", index=False)

frame, names = pd.read_csv(out / "predictions.csv"), {"class_names": ["benign", "malignant"]}
scores = MetricCollection({"AUROC": c.BinaryAUROC(**names), "Sensitivity": c.BinaryRecall(**names)})
models = {name: Resampled(scores, buckets=frame["patient"]) for name in ("ours", "baseline")}
for name, metric in models.items():
    metric.update(frame[name], frame["truth"], cluster=frame["patient"])
print(summary := table(models, against="baseline"))
(out / "table.tex").write_text(summary.to_latex(booktabs=True, bold_best=True, percent=True))

plt.rcParams.update({"font.size": 8, "figure.figsize": (3.15, 3.15), "savefig.dpi": 300})  # a column of 8 cm
for file, curve in {"roc": c.BinaryROC(**names), "calibration": c.BinaryCalibrationError(5, **names)}.items():
    by_site = Resampled(ByGroup(curve, sorted(frame["site"].unique())), buckets=frame["patient"])
    by_site.update(frame["ours"], frame["truth"], groups=frame["site"], cluster=frame["patient"])
    by_site.plot()[0].savefig(out / f"{file}_by_site.png")
