"""Selects measurements by name and prints their results."""

import re
import sqlite3
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from timing import Case, Run, ResultMismatchError, measure_hashagg, measure_native


@dataclass(frozen=True)
class Ratio:
    name: str
    native_seconds: float
    hashagg_run: Run
    target: float | None

    @property
    def speedup(self) -> float:
        return self.native_seconds / self.hashagg_run.seconds

    def __str__(self) -> str:
        return (f"{self.name:36} native {self.native_seconds * 1e3:9.2f} ms  "
                f"hashagg {self.hashagg_run.seconds * 1e3:8.2f} ms {self.speedup:7.1f}x  "
                f"{self.hashagg_run.path:7}{format_target(self.speedup, self.target)}").rstrip()


def format_target(speedup: float, target: float | None) -> str:
    if target is None:
        return ""
    return f"target {target:g}x" + ("" if speedup >= target else "  SHORT")


@dataclass
class Report:
    only: str
    scale: float
    ratios: dict[str, Ratio] = field(default_factory=dict)
    figures: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def is_selected(self, name: str) -> bool:
        return re.search(self.only, name) is not None

    def scale_count(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def measure(self, name: str, action: Callable[[str], None]) -> None:
        """Calls `action(name)` if `name` is selected. Records a failure and continues."""
        if not self.is_selected(name):
            return
        try:
            action(name)
        except (ResultMismatchError, sqlite3.Error) as error:
            self.failures.append(f"{name:36} FAILED: {error}")
            print(self.failures[-1], flush=True)

    def measure_ratio(self, name: str, make_case: Callable[[], Case],
                      target: float | None = None) -> None:
        """Times a case against native. Builds its database only if `name` is selected."""
        def action(name: str) -> None:
            case = make_case()
            run = measure_hashagg(case)
            self.ratios[name] = Ratio(name, measure_native(case), run, target)
            print(self.ratios[name], flush=True)

        self.measure(name, action)

    def add_figure(self, name: str, text: str, meets_target: bool = True) -> None:
        self.figures.append(f"{name:36} {text}{'' if meets_target else '  SHORT'}")
        print(self.figures[-1], flush=True)

    def add_geometric_mean(self, pattern: str, target: float | None = None) -> None:
        speedups = [r.speedup for name, r in self.ratios.items() if re.fullmatch(pattern, name)]
        if speedups:
            mean = statistics.geometric_mean(speedups)
            self.add_figure(pattern, f"geometric mean of {len(speedups)}: {mean:.1f}x  "
                            + format_target(mean, target))

    def print_summary(self) -> None:
        print("\nRatios to native, worst first")
        print(*sorted(self.ratios.values(), key=lambda ratio: ratio.speedup), sep="\n")
        print("\nOther figures")
        print(*self.figures, *self.failures, sep="\n")
