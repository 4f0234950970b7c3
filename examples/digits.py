"""What the examples share: their flags, MNIST through torchvision, and a small model."""

import argparse
import gzip
import sys
import tempfile
import zlib
from pathlib import Path

import torch
from torchvision.datasets import MNIST

SAMPLE = Path(__file__).parent / "mnist_sample"


def parser(description):
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument(
        "--data", type=Path, metavar="DIR", help="a folder with MNIST/raw; by default the bundled sample"
    )
    flags.add_argument("--download", action="store_true", help="fetch all of MNIST into --data (default: data)")
    flags.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu", metavar="D")
    return flags


def _read(root, download=False):
    parts = [MNIST(root, train=train, download=download) for train in (True, False)]
    if any(len(part.data) != len(part.targets) for part in parts):
        raise ValueError("there are not as many labels as images")
    return [(part.data.flatten(1) / 255, part.targets) for part in parts]


def _read_packed(folder):
    """torchvision reads only unpacked files, so this unpacks a copy."""
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "MNIST", "raw")
        raw.mkdir(parents=True)
        for file in folder.glob("*-ubyte.gz"):
            (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        return _read(root)


def load(options):
    """(images, digits) of the training set and of the test set, on the chosen device.

    An image is a row of 784 pixels from 0 to 1.
    """
    root = options.data
    if root is None and options.download:
        root = Path("data")
    raw = SAMPLE if root is None else root / "MNIST" / "raw"
    try:
        unpacked = options.download or any(raw.glob("*-ubyte"))
        parts = _read(root, options.download) if unpacked else _read_packed(raw)
    except (AssertionError, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError, zlib.error):
        if root is None:
            sys.exit(f"The MNIST sample in {raw} is missing or damaged: restore it with git, or pass --download.")
        if options.download:
            sys.exit(f"MNIST could not be fetched into {raw}: empty it and check the network, or drop --download.")
        sys.exit(f"MNIST in {raw} is missing or damaged: empty it and add --download, or drop --data for the sample.")
    try:
        return [(images.to(options.device), digits.to(options.device)) for images, digits in parts]
    except (AssertionError, RuntimeError):
        sys.exit(f"The device {options.device!r} is not available: pass --device cpu.")


def fit(images, target, outputs, loss_function):
    """A linear model after 100 steps on all the images."""
    torch.manual_seed(0)
    model = torch.nn.Linear(images.shape[1], outputs).to(images.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(100):
        loss = loss_function(model(images), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model
