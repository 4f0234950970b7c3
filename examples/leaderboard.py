"""From five models' scores for each question to a leaderboard, by the mean over subjects. The scores are made up."""

import torch

from torchmetrics_lite import ByGroup, MeanMetric, Resampled, table

torch.manual_seed(0)
QUESTIONS = {"law": 1500, "medicine": 600, "history": 300, "algebra": 100}
subjects = [subject for subject, count in QUESTIONS.items() for _ in range(count)]
question = torch.arange(len(subjects))
difficulty = 1.5 * torch.randn(len(subjects)) + question / len(subjects)
SKILLS = {"tiny": -0.5, "small": 0.6, "medium": 1.3, "medium, tuned": 1.35, "large": 2.4}
scores = {name: torch.rand(len(subjects)) < (skill - difficulty).sigmoid() for name, skill in SKILLS.items()}

models = {}
for name, is_right in scores.items():
    # Each subject counts alike, however many questions it has. The ids pair the models' answers.
    accuracy = Resampled(ByGroup(MeanMetric(), list(QUESTIONS), average="macro"))
    accuracy.update(is_right, groups=subjects, cluster=question)
    models[name] = {"accuracy": accuracy}

summary = table(models, ranks=True)
print(summary.to_text(percent=True))
