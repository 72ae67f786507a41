# SPDX-License-Identifier: GPL-2.0-only
"""Formats the report as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from .benchmarks import (AFFINITY, BENCHMARKS, KJOB, LATENCY, SCALE, TARGETS, WINDOW_SIZE, Guest,
                         Table, Target)
from .samples import (EVENT_COUNTS, Boot, Comparison, Instance, get_comparisons, get_growth,
                      get_instances, get_overall_median, get_target_costs, select_boots)

Row = list[str]
PERCENTILES = ("p50_ns", "p99_ns", "p999_ns")


def format_number(value: float) -> str:
    """Rounds to two significant digits below 1, three below 100, and otherwise an integer."""
    if 0 < value < 0.001:
        return "<0.001"
    return f"{value:.2g}" if value < 1 else f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def format_duration(ns: float) -> str:
    for scale, unit in (1e9, "s"), (1e6, "ms"), (1e3, "µs"):
        if ns >= scale:
            return f"{format_number(ns / scale)} {unit}"
    return f"{format_number(ns)} ns"


def format_table(title: str, header: Row, alignment: str, rows: Iterable[Row]) -> str:
    """Pads the cells to align the columns on a terminal. Returns "" if rows is empty."""
    body = list(rows)
    if not body:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(header, *body)]
    separator = ["-" * (width - 1) + (":" if align == ">" else "-")
                 for align, width in zip(alignment, widths)]
    text = f"\n### {title}\n\n"
    for row in [header, separator, *body]:
        cells = (f"{cell:{align}{width}}" for cell, align, width in zip(row, alignment, widths))
        text += f"| {' | '.join(cells)} |\n"
    return text


def format_times(boots: Sequence[Boot], instance: Instance) -> Row:
    benchmark = BENCHMARKS[instance.benchmark]
    scale = boots[0].samples[instance][-1]["jobs"] if benchmark.reports_total else 1
    return [format_duration(scale * get_overall_median(boots, instance, metric))
            for metric in (benchmark.metric, "cpu_ns")]


def format_comparison(boots: Sequence[Boot], comparison: Comparison) -> Row:
    baseline_name = f"{comparison.fastest.executor} {comparison.baseline.case or ''}".strip()
    return [*format_times(boots, comparison.kjob), baseline_name,
            *format_times(boots, comparison.fastest), format_number(comparison.speedup)]


def format_growth(boots: Sequence[Boot], instance: Instance) -> str:
    factor = get_growth(boots, instance)
    return "" if factor is None else f"{factor:.1f}"


def select_comparisons(boots: Sequence[Boot], table: Table) -> Iterator[Comparison]:
    return (comparison for comparison in get_comparisons(boots)
            if BENCHMARKS[comparison.kjob.benchmark].table is table)


def get_speed_rows(boots: Sequence[Boot]) -> Iterator[Row]:
    for comparison in select_comparisons(boots, Table.SPEED):
        yield [comparison.kjob.label, *format_comparison(boots, comparison),
               " ".join(map(format_number, comparison.speedups))]


def get_scaling_rows(boots: Sequence[Boot]) -> Iterator[Row]:
    for comparison in select_comparisons(boots, Table.SCALING):
        kjob = comparison.kjob
        yield [kjob.label, f"{kjob.size:,}", *format_comparison(boots, comparison),
               f"{format_growth(boots, kjob)}/{format_growth(boots, comparison.fastest)}"]


def get_footprint_rows(boots: Sequence[Boot]) -> Iterator[Row]:
    for instance in get_instances(boots):
        if job_bytes := boots[0].samples[instance][0].get("job_bytes"):
            thread_count = max(
                sum(sample.get("new_threads", 0) for sample in boot.samples[instance])
                for boot in boots)
            yield [instance.executor, f"{instance.size:,}", str(job_bytes), str(thread_count),
                   format_growth(boots, instance) if instance.executor == KJOB else ""]


def get_metric_rows(boots: Sequence[Boot], benchmark: str, metrics: Sequence[str]) -> Iterator[Row]:
    for instance in get_instances(boots):
        if instance.benchmark == benchmark:
            yield [instance.case, instance.executor,
                   *(format_duration(get_overall_median(boots, instance, metric))
                     for metric in metrics)]


def format_contention_table(boots: Sequence[Boot]) -> str:
    boots = sorted(boots, key=lambda boot: boot.cpu_count)
    rows = ([instance.case,
             *("/".join(format_number(boot.get_median(instance, event)) for boot in boots)
               for event in EVENT_COUNTS)] for instance in get_instances(boots))
    cpu_counts = "/".join(str(boot.cpu_count) for boot in boots)
    return format_table(
        f"Contention: events per job, with {cpu_counts} CPUs",
        ["Case", "Shared writes", "Shared reads", "Locks", "Wakeups", "Steal probes"],
        "<>>>>>", rows)


def format_target_costs(boots: Sequence[Boot], target: Target, metric: str,
                        is_windowed: bool) -> Row:
    """Returns the baseline's cost, kjob's cost and their ratio, or three empty cells."""
    costs = [pair for boot in boots
             if (pair := get_target_costs(boot, target, metric, is_windowed))]
    if not costs:
        return [""] * 3
    return [format_number(median(column))
            for column in zip(*((baseline, kjob, baseline / kjob) for baseline, kjob in costs))]


def format_target_table(timed: Sequence[Boot], counted: Sequence[Boot], is_windowed: bool) -> str:
    rows = ([target.title, target.baseline,
             *format_target_costs(counted, target, "cpu_ns", is_windowed),
             *(format_target_costs(timed, target, metric, is_windowed)[-1]
               for metric in ("wall_ns", "cpu_ns"))] for target in TARGETS)
    return format_table(
        "Overload and tasks: " + (f"windows of {WINDOW_SIZE}" if is_windowed else "largest size"),
        ["Work", "Baseline", "Instructions", "kjob", "Ratio", "Wall ratio", "CPU ratio"],
        "<<>>>>>", (row for row in rows if any(row[2:])))


def get_instruction_rows(boots: Sequence[Boot]) -> Iterator[Row]:
    """Counts non-idle time, because the guest's clock skips ahead while every thread sleeps."""
    for comparison in get_comparisons(boots):
        kjob = comparison.kjob
        if any((target.benchmark, target.case) == kjob[:2] for target in TARGETS):
            continue
        counts = {executor: get_overall_median(boots, instance, "cpu_ns")
                  for executor in [KJOB, *comparison.baseline.executors]
                  if (instance := kjob._replace(executor=executor)) in boots[0].samples}
        kjob_count = counts.pop(KJOB)
        baseline = min(counts, key=counts.__getitem__)
        yield [kjob.label, f"{kjob.size:,}" if kjob.size else "", baseline,
               *map(format_number, (counts[baseline], kjob_count, counts[baseline] / kjob_count))]


def get_scale_rows(boots: Sequence[Boot]) -> Iterator[Row]:
    for boot in sorted(boots, key=lambda boot: boot.cpu_count):
        # Several CPUs share one instruction counter, so the sum of their times would overcount.
        metric = "cpu_ns" if boot.cpu_count == 1 else "wall_ns"
        for instance in boot.samples:
            if instance.benchmark == SCALE:
                values = (boot.get_median(instance, name)
                          for name in (metric, "irqs_off_ns", "lateness_ns"))
                yield [instance.case, str(boot.cpu_count), f"{instance.size:,}",
                       *(format_number(value) if value else "" for value in values)]


def format_environment(boots: Sequence[Boot]) -> str:
    machine = boots[0].machine
    warning = " **These figures come from an emulator.**" if boots[0].is_emulated else ""
    return f"{machine}, {len(boots)} boot{'s' * (len(boots) > 1)}.{warning}\n"


def format_report(boots: Sequence[Boot]) -> str:
    timed = select_boots(boots, Guest.TIMED)
    counted = [boot for boot in select_boots(boots, Guest.ICOUNT) if boot.cpu_count == 1]
    comparison_header = ["kjob", "CPU", "Baseline", "Time", "CPU", "Speedup"]
    return "".join([
        format_environment(timed or counted or boots),
        format_target_table(timed, counted, is_windowed=True),
        format_target_table(timed, counted, is_windowed=False),
        format_table("Instructions per job",
                     ["Benchmark", "Size", "Baseline", "Instructions", "kjob", "Ratio"], "<><>>>",
                     get_instruction_rows(counted)),
        format_table("Speed", ["Benchmark", *comparison_header, "Per boot"], "<>><>>>>",
                     get_speed_rows(timed)),
        format_table("Scaling", ["Benchmark", "Size", *comparison_header, "Growth"], "<>>><>>>>",
                     get_scaling_rows(timed)),
        format_table("Delay: memory and threads",
                     ["Executor", "Jobs", "Bytes/job", "New threads", "Growth"], "<>>>>",
                     get_footprint_rows(timed)),
        format_table("Latency: from submit to start",
                     ["Case", "Executor", "Median", "p99", "p99.9", "CPU"], "<<>>>>",
                     get_metric_rows(timed, LATENCY, [*PERCENTILES, "cpu_ns"])),
        format_table("Affinity: round trip and submit call",
                     ["Case", "Executor", "Time", "CPU", "Submit", "p99"], "<<>>>>",
                     get_metric_rows(timed, AFFINITY, ["wall_ns", "cpu_ns", *PERCENTILES[:2]])),
        format_table("Scale, in instructions",
                     ["Case", "CPUs", "Tasks", "Per task", "Interrupts off", "Deadline lateness"],
                     "<>>>>>", get_scale_rows(select_boots(boots, Guest.ICOUNT))),
        format_contention_table(select_boots(boots, Guest.METERED)),
    ])


def format_details(timed: Sequence[Boot]) -> str:
    """Lists every executor at every size, with its median and its fastest round."""
    def format_row(instance: Instance) -> Row:
        metric = BENCHMARKS[instance.benchmark].metric
        minimum = median(min(boot.get_values(instance, metric)) for boot in timed)
        times = (get_overall_median(timed, instance, metric), minimum,
                 get_overall_median(timed, instance, "cpu_ns"))
        return [instance.label, f"{instance.size:,}" if instance.size else "", instance.executor,
                *map(format_duration, times)]

    return format_table("Time per job",
                        ["Benchmark", "Size", "Executor", "Median", "Minimum", "CPU"], "<><>>>",
                        map(format_row, get_instances(timed)))
