"""Mutation tests: checks that the fuzzer detects and shrinks each bug injected into a copy."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "build" / "mutation" / "source"
BUILD = ROOT / "build" / "mutation" / "build"
QUERY_COUNT = 50_000
MAX_REPORT_LINES = 25  # Lines, of which about 8 are the same in every report.


@dataclass(frozen=True)
class Mutation:
    name: str
    file: str
    original_code: str  # Must occur once in the file.
    mutated_code: str


MUTATIONS = [
    Mutation("NOCASE orders by upper case", "core/common/compare.cc",
             "if (x != y) return x - y;",
             "if (x != y) return absl::ascii_toupper(x) - absl::ascii_toupper(y);"),
    Mutation("RTRIM compares the spaces of one side", "core/common/compare.cc",
             "TrimTrailingSpaces(a).compare(", "a.compare("),
    Mutation("An integer equals a real with a fraction", "core/common/compare.cc",
             "CompareScalars(static_cast<double>(a), b)", "0"),
    Mutation("min and max keep the last of equal values", "core/aggregates/min_max.h",
             "!Comparator()(sign, 0)", "Comparator()(0, sign)"),
    Mutation("The best N groups leave out their ties", "core/operators/memory_groups.cc",
             "return rank == best_.top();", "return false;"),
    Mutation("Bare columns ignore min and max", "extension/planner/group_outputs.cc",
             "plan_.spec.min_max_aggregate_index ? AggregateSpec::kMinMaxRows"
             " : AggregateSpec::kFirst",
             "AggregateSpec::kFirst"),
    Mutation("Ties ignore a DESC that SQLite copies", "extension/planner/having_limit_pushdown.cc",
             "terms.size() == is_ordered.size() && terms[key].descending", "false"),
    Mutation("A scan may have other loops than SQLite's", "extension/planner/row_order.cc",
             "scan.access.Follows(native_.access) && ", ""),
    Mutation("IN on a DESC index column counts as any backward loop",
             "extension/planner/row_order.cc",
             ".backward_loops ==\n"
             "               ExplainBtreeAccesses(context_, scan.PrintFeedSql()).backward_loops;",
             ".backward_loops.size() ==\n"
             "ExplainBtreeAccesses(context_, scan.PrintFeedSql()).backward_loops.size();"),
    Mutation("A LEFT JOIN drops rows with no match", "extension/runtime/operator_builder.cc",
             "if (node.kind != HashJoin::kLeft) GetProgram().AddFilter(match);",
             "GetProgram().AddFilter(match);"),
    Mutation("A join's rows are taken to be in SQLite's order",
             "extension/planner/physical_plan.cc",
             "required_order_ && known_.Reduce(tree->order) == required_order_",
             "required_order_"),
]


def copy_source() -> None:
    shutil.rmtree(SOURCE, ignore_errors=True)
    for directory in ("core", "extension", "tests", "sql"):
        shutil.copytree(ROOT / directory, SOURCE / directory, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", SOURCE)
    subprocess.run(["cmake", "-S", SOURCE, "-B", BUILD, "-DHASHAGG_TESTS=ON",
                    "--log-level=WARNING"], check=True)


def build_and_fuzz() -> list[str]:
    """The lines of the first shrunk failure, or none."""
    subprocess.run(["cmake", "--build", BUILD, "--parallel", os.environ.get("JOBS", "2"),
                    "--target", "hashagg_fuzz"], check=True, stdout=subprocess.DEVNULL)
    output = subprocess.run(
        [BUILD / "tests" / "hashagg_fuzz", f"--count={QUERY_COUNT}", "--failures=1",
         "--keep_going=0"],
        stdout=subprocess.PIPE, text=True, errors="replace").stdout
    _, start, rest = output.partition("-- Failure")
    return (start + rest).partition("\n\n")[0].splitlines()


def is_detected(mutation: Mutation) -> bool:
    path = SOURCE / mutation.file
    original = path.read_text(encoding="utf-8")
    if original.count(mutation.original_code) != 1:
        print(f"== {mutation.name}: {mutation.file} must have `{mutation.original_code}` once\n")
        return False
    path.write_text(original.replace(mutation.original_code, mutation.mutated_code),
                    encoding="utf-8")
    report = build_and_fuzz()
    path.write_text(original, encoding="utf-8")
    print(f"== {mutation.name}: {'detected' if report else 'MISSED'}", *report, "", sep="\n",
          flush=True)
    return 0 < len(report) <= MAX_REPORT_LINES


def main() -> int:
    copy_source()
    if report := build_and_fuzz():
        print("The fuzzer fails with no mutation applied:", *report, sep="\n")
        return 1
    count = sum(map(is_detected, MUTATIONS))
    print(f"{count} of {len(MUTATIONS)} mutations were detected and shrunk")
    return int(count < len(MUTATIONS))


if __name__ == "__main__":
    sys.exit(main())
