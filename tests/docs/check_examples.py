"""Runs the examples of the manual, and compares what they print with what the page shows.

A fenced block prints the `text` block that follows it, or else nothing. By its language:

    sql             runs in the sqlite3 shell, one session to a page
    cpp             must compile against the sources
    python, js, sh  run only with --installed, as do blocks marked file=NAME, which are saved
    console         is a command that installs or builds, and is not run
"""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INTERPRETERS = {"python": ["python", "-"], "js": ["node", "-"], "sh": ["sh", "-e"]}
COMPILER = ["c++", "-std=c++23", "-fsyntax-only", "-w", f"-I{ROOT}", "-xc++", "-"]
SEPARATOR = "end-of-example"


@dataclass
class Example:
    location: str
    language: str
    file: str | None
    code: str
    expected_output: str = ""


def parse_examples(page: Path) -> list[Example]:
    text = page.read_text()
    examples: list[Example] = []
    for block in FENCE.finditer(text):
        language, file, code = block.groups()
        if language == "text":
            examples[-1].expected_output = code
        else:
            line = text.count("\n", 0, block.start()) + 1
            examples.append(Example(f"{page.name}:{line}", language, file, code))
    return examples


def run_command(command: list[str], code: str, directory: Path, check: bool = True) -> str:
    result = subprocess.run(command, input=code, cwd=directory, encoding="utf-8",
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    failed = result.returncode < 0 or (check and result.returncode != 0)
    return result.stdout + (f"(exit status {result.returncode})\n" if failed else "")


def normalize_output(output: str) -> list[str]:
    """Removes borders, padding and error prefixes, which differ between shell versions."""
    output = re.sub(r"(?m)^\w* ?[Ee]rror near line \d+:", "Error:", output)
    lines = (" ".join(re.sub("[\u2500-\u257f]", " ", line).split()) for line in output.splitlines())
    return [line for line in lines if line]


def compare_output(example: Example, output: str) -> bool:
    difference = list(difflib.unified_diff(
        normalize_output(example.expected_output), normalize_output(output),
        "expected", "actual", lineterm=""))
    if difference:
        print(example.location, *difference, sep="\n")
    return not difference


def check_in_checkout(examples: list[Example], shell: str, library: Path) -> list[bool]:
    queries = [example for example in examples if example.language == "sql"]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "build").mkdir()
        (directory / "build" / library.name).symlink_to(library.resolve())
        (directory / "docs").symlink_to(ROOT / "docs")
        script = "".join(f"{query.code}.print {SEPARATOR}\n" for query in queries)
        # Some examples show an error, so the shell's exit status says nothing.
        outputs = run_command([shell, "-batch", "-init", "/dev/null"], script, directory,
                              check=False)
    *printed, rest = outputs.split(SEPARATOR + "\n")
    if rest or len(printed) != len(queries):
        sys.exit(f"The shell stopped early:\n{outputs}")
    return [compare_output(query, output) for query, output in zip(queries, printed)] + [
        compare_output(example, run_command(COMPILER, example.code, ROOT))
        for example in examples if example.language == "cpp"]


def check_installed(examples: list[Example], directory: Path) -> list[bool]:
    results = []
    for example in examples:
        if example.file:
            (directory / example.file).write_text(example.code)
        elif example.language in INTERPRETERS:
            output = run_command(INTERPRETERS[example.language], example.code, directory)
            results.append(compare_output(example, output))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shell", default="sqlite3")
    parser.add_argument("--library", type=Path, default=ROOT / "build/hashagg.so")
    parser.add_argument("--installed", action="store_true",
                        help="the page's package is installed in the current directory")
    parser.add_argument("pages", nargs="*", type=Path,
                        default=[ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    arguments = parser.parse_args()

    results = []
    for page in arguments.pages:
        examples = parse_examples(page)
        results += (check_installed(examples, Path.cwd()) if arguments.installed
                    else check_in_checkout(examples, arguments.shell, arguments.library))
    print(f"{sum(results)} of {len(results)} examples print what the manual shows")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
