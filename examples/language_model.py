"""Evaluates distilgpt2 in the Hugging Face Trainer, by source, with intervals by document.

It needs transformers and accelerate, and downloads the model. The texts come with Python.
"""

import importlib
import inspect
import math
from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForSeq2Seq, Trainer, TrainingArguments

from torchmetrics_lite import ByGroup, MetricCollection, Resampled, table
from torchmetrics_lite.huggingface import for_trainer
from torchmetrics_lite.text import BitsPerByte, Perplexity, TokenAccuracy, TokenEntropy

NAME = "distilbert/distilgpt2"
model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME), AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token

modules = map(importlib.import_module, ("argparse", "calendar", "pathlib", "statistics", "textwrap"))
functions = [f for module in modules for _, f in inspect.getmembers(module, inspect.isfunction)]
sources = {"manual": [*topics.values()][:64], "code": [*map(inspect.getsource, functions)][:64]}
documents = [(source, text) for source, texts in enumerate(sources.values()) for text in texts]
data = []
for number, (source, text) in enumerate(documents):
    ids = tokenizer(text, truncation=True, max_length=128)["input_ids"]
    data.append({"input_ids": ids, "labels": ids, "groups": source, "cluster": number})

# In a byte-level vocabulary, each character of a token stands for one byte.
tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
token_bytes = [0 if token == tokenizer.eos_token else len(token) for token in tokens]
members = {"perplexity": Perplexity(), "top1": TokenAccuracy(), "top5": TokenAccuracy(top_k=5)}
members |= {"entropy": TokenEntropy(), "bits_per_byte": BitsPerByte(token_bytes)}
metrics = Resampled(ByGroup(MetricCollection(members), list(sources)))

arguments = TrainingArguments("out", label_names=["labels", "groups", "cluster"], report_to=[], disable_tqdm=True)
ours = for_trainer(metrics, shift=True, further_labels=["groups", "cluster"])
trainer = Trainer(model, arguments, DataCollatorForSeq2Seq(tokenizer), eval_dataset=data, **ours)
logged = trainer.evaluate()

print(table({"distilgpt2": metrics}).to_text(transpose=True))
rows = [torch.tensor([row["input_ids"]], device=model.device) for row in data]
nats = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in rows)
own = math.exp(nats / sum(ids.numel() - 1 for ids in rows))
print(f"perplexity {logged['eval_perplexity']:.3f}, and from the model's own loss {own:.3f}")
