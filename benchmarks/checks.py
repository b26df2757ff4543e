"""Check a figure against its target."""

import math
from typing import NamedTuple


class Check(NamedTuple):
    description: str
    measured: float
    minimum: float = 0
    maximum: float = math.inf

    def __str__(self) -> str:
        target = f"at least {self.minimum:.3g}" if self.minimum else f"at most {self.maximum:.3g}"
        verdict = "met" if self.minimum <= self.measured <= self.maximum else "MISSED"
        return f"{verdict:6} {self.description}: {self.measured:.4g} ({target})"
