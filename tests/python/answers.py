"""A contestant that costs nothing. Each worker imports its module, so that must not import torch."""

from dataclasses import dataclass

import numpy as np

from bench.contestants import Contestant


@dataclass
class Answers(Contestant):
    title: str
    answer: tuple = (3.0, 4.0)

    @property
    def name(self):
        return self.title

    def version(self):
        return "1.0"

    def compile(self, case):
        return None

    def open(self, case):
        return lambda inputs: lambda: np.array(self.answer)


def doubler(error=0):
    """The same for the race of interfaces."""
    return lambda request: lambda: [2 * request["x"] + error]
