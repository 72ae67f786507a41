# SPDX-License-Identifier: GPL-2.0-only
"""Parses the output of scripts/guest/bench, and compares kjob with the baselines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .benchmarks import (BENCHMARKS, CHAIN, JOB_FILE_CHAIN, KJOB, WINDOW_SIZE, Baseline, Guest,
                         Target)

Sample = dict[str, float]
# By the prefix that scripts/bench gives to a file of samples
GUESTS = {"count": Guest.METERED, "instructions": Guest.ICOUNT}
EVENT_COUNTS = ("shared_writes", "shared_reads", "locks", "wakeups", "steal_probes")
# Metrics that a sample sums over all its jobs
TOTALS = ("wall_ns", "cpu_ns", *EVENT_COUNTS)


class Instance(NamedTuple):
    """One executor under one case, at one size."""

    benchmark: str
    case: str
    size: int
    executor: str

    @property
    def label(self) -> str:
        return f"{self.benchmark}: {self.case}"


class Boot(NamedTuple):
    machine: str
    guest: Guest
    samples: dict[Instance, list[Sample]]  # by round; round 0 is a warm-up if others follow

    @property
    def cpu_count(self) -> int:
        return int(self.machine.partition(" CPUs")[0].split()[-1])

    @property
    def is_emulated(self) -> bool:
        return "TCG" in self.machine

    def get_values(self, instance: Instance, metric: str) -> list[float]:
        """Returns metric for each timed round. A metric in TOTALS is divided by the job count."""
        samples = self.samples[instance]
        return [sample.get(metric, 0) / (sample["jobs"] if metric in TOTALS else 1)
                for sample in samples[1:] or samples]

    def get_median(self, instance: Instance, metric: str) -> float:
        return median(self.get_values(instance, metric))


def read_boot(path: Path) -> Boot:
    machine, *lines = path.read_text(encoding="utf-8").splitlines()
    boot = Boot(machine, GUESTS.get(path.stem.partition("-")[0], Guest.TIMED), {})
    for line in lines:
        benchmark, case, executor, _, jobs, wall_ns, cpu_ns, *extras = line.split("\t")
        sample: Sample = {"jobs": int(jobs), "wall_ns": int(wall_ns), "cpu_ns": int(cpu_ns)}
        sample |= {name: int(value) for name, value in (extra.split("=") for extra in extras)}
        instance = Instance(benchmark, case, int(sample.get("size", 0)), executor)
        boot.samples.setdefault(instance, []).append(sample)
    return boot


def select_boots(boots: Sequence[Boot], guest: Guest) -> list[Boot]:
    return [boot for boot in boots if boot.guest is guest]


def get_overall_median(boots: Sequence[Boot], instance: Instance, metric: str) -> float:
    return median(boot.get_median(instance, metric) for boot in boots)


class Comparison(NamedTuple):
    kjob: Instance
    fastest: Instance  # the fastest of baseline.executors over all boots
    baseline: Baseline
    speedups: list[float]  # one per boot, against the fastest executor in that boot

    @property
    def speedup(self) -> float:
        return median(self.speedups)


def compare_with_baseline(boots: Sequence[Boot], kjob: Instance,
                          baseline: Baseline) -> Comparison | None:
    metric = BENCHMARKS[kjob.benchmark].metric
    candidates = (kjob._replace(case=baseline.case or kjob.case, executor=executor)
                  for executor in baseline.executors)
    measured = [instance for instance in candidates if instance in boots[0].samples]
    if not measured or baseline.kjob_case not in (None, kjob.case):
        return None
    speedups = [min(boot.get_median(instance, metric) for instance in measured)
                / boot.get_median(kjob, metric) for boot in boots]
    fastest = min(measured, key=lambda instance: get_overall_median(boots, instance, metric))
    return Comparison(kjob, fastest, baseline, speedups)


def get_instances(boots: Sequence[Boot]) -> list[Instance]:
    return list(boots[0].samples) if boots else []


def get_comparisons(boots: Sequence[Boot]) -> Iterator[Comparison]:
    """Compares each kjob case with each baseline, at the largest size that both ran."""
    cases: dict[tuple[str, str, int], Comparison] = {}
    for instance in get_instances(boots):
        if instance.executor != KJOB:
            continue
        for index, baseline in enumerate(BENCHMARKS[instance.benchmark].baselines):
            if comparison := compare_with_baseline(boots, instance, baseline):
                cases[instance.benchmark, instance.case, index] = comparison
    yield from cases.values()


def get_sizes(boot: Boot, instance: Instance) -> list[Instance]:
    """Returns the instances that differ from instance at most in size, in ascending order."""
    return sorted(other for other in boot.samples if other._replace(size=instance.size) == instance)


def get_growth(boots: Sequence[Boot], instance: Instance) -> float | None:
    """Returns the wall time ratio for ten times the input, or None if no such sizes ran."""
    sizes = get_sizes(boots[0], instance)
    if len(sizes) < 2 or sizes[-2].size == WINDOW_SIZE:
        return None
    return median(10 * boot.get_median(sizes[-1], "wall_ns")
                  / boot.get_median(sizes[-2], "wall_ns") for boot in boots)


def get_target_costs(boot: Boot, target: Target, metric: str,
                     is_windowed: bool) -> tuple[float, float] | None:
    """Returns metric per job for the baseline and for kjob, or None if either did not run."""
    sizes = get_sizes(boot, Instance(target.benchmark, target.case, 0, KJOB))
    if target is JOB_FILE_CHAIN:
        chain_costs = get_target_costs(boot, CHAIN, metric, is_windowed)
        if not chain_costs or not sizes:
            return None
        # The difference between two sizes excludes process startup.
        small, large = (boot.get_median(instance, metric) * instance.size for instance in sizes)
        return chain_costs[1], (large - small) / (sizes[1].size - sizes[0].size)
    sizes = [instance for instance in sizes if (instance.size == WINDOW_SIZE) == is_windowed]
    if not sizes:
        return None
    return (boot.get_median(sizes[-1]._replace(executor=target.baseline), metric),
            boot.get_median(sizes[-1], metric))
