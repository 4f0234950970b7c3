"""Finds labels, groups or clusters among a list of names."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, storage_device, transfer
from .._common.errors import InvalidInputError
from .._common.names import Key, is_missing, key_of_name
from .columns import holds_numbers

UNKNOWN = -1


def as_int64(number: int) -> int:
    """With the same low 64 bits, so that uint64 ids stay apart."""
    return (number + 2**63) % 2**64 - 2**63


class NameIndex:
    """If any name is a number, numbers are names. Otherwise a number is a position among the names."""

    def __init__(self, keys: Sequence[Key], argument: str) -> None:
        self.keys, self._argument = keys, argument
        self._index_of: dict[Any, int] = {key: index for index, key in enumerate(keys)}
        numbered = {key: index for key, index in self._index_of.items() if not isinstance(key, str)}
        self.numbers_are_names = bool(numbered) and tuple(keys) != tuple(range(len(keys)))
        self._are_whole = all(isinstance(key, int) for key in numbered)
        if self.numbers_are_names:
            pairs = sorted((as_int64(int(key)) if self._are_whole else key, index) for key, index in numbered.items())
            dtype = torch.int64 if self._are_whole else torch.float64
            with torch.inference_mode(False):
                self._numbers = torch.tensor([number for number, _ in pairs], dtype=dtype, device=CPU)
                self._places = torch.tensor([place for _, place in pairs], device=CPU)
        digits = [
            (key, index) for index, key in enumerate(keys) if isinstance(key, str) and re.fullmatch(r"-?\d+", key)
        ]
        self._misplaced_digits = [int(key) for key, index in digits if int(key) != index]

    def of_tensor(self, labels: Tensor) -> Tensor:
        """Each one's index, which is out of range for an unknown one. It never waits for the device."""
        if not self.numbers_are_names:
            return labels
        if self._are_whole:
            wanted = (labels.view(torch.int64) if labels.dtype == torch.uint64 else labels.long()).contiguous()
        else:  # The names are rounded as the labels were.
            wanted = (labels if labels.is_floating_point() else labels.float()).contiguous()
        numbers = transfer(self._numbers.to(wanted.dtype), storage_device(labels.device, wanted.dtype))
        place = torch.searchsorted(numbers, wanted).clamp(max=len(numbers) - 1)
        is_known = numbers[place] == wanted
        if labels.is_floating_point():
            is_known &= wanted == labels
        return transfer(self._places, labels.device)[place].where(is_known, UNKNOWN)

    def of_array(self, subject: str, labels: np.ndarray) -> np.ndarray:
        """As `of_tensor`, for names of any kind."""
        if holds_numbers(labels) and self.numbers_are_names:
            return self.of_tensor(torch.from_numpy(labels.astype(labels.dtype.newbyteorder("=")))).numpy()
        if holds_numbers(labels):
            self._refuse_digits(subject, labels)
            return labels
        items = labels.ravel().tolist()
        found = {item: self._index_of_item(subject, item) for item in dict.fromkeys(items)}
        return np.array([found[item] for item in items], np.int64).reshape(labels.shape)

    def _index_of_item(self, subject: str, item: Any) -> int:
        if (key := key_of_name(item)) in self._index_of:
            return UNKNOWN if is_missing(item) and not isinstance(item, str) else self._index_of[key]
        if isinstance(key, str):
            return self._index_of.get(int(key), UNKNOWN) if re.fullmatch(r"-?\d+", key) else UNKNOWN
        if self.numbers_are_names or not isinstance(key, int):
            return UNKNOWN
        self._refuse_digits(subject, np.array([key]))
        return as_int64(key)

    def _refuse_digits(self, subject: str, labels: np.ndarray) -> None:
        if self._misplaced_digits and (is_both := np.isin(labels, self._misplaced_digits)).any():
            problem = f"holds the number {labels[is_both][0]}, which may be a position or one of {self._argument}"
            ways = f"For names pass text, or make {self._argument} numbers. For positions pass a tensor"
            raise InvalidInputError(f"{subject} {problem}. {ways}.")
