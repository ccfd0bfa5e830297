#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file that the build compiles, or on those in the named folders.

Most of clang-tidy's time goes on headers, so it is given several neighbouring files at once. They are pasted together
and not included, since some checks see only the main file. A unit that draws any complaint, perhaps only because two of
its files use one name, is halved. So whatever is reported is true of a file by itself.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ["cmake", "examples", "python", "src", "tests"]
FILES_IN_A_UNIT = 12

Flags = tuple[str, ...]


def sources_of(compiled: Path) -> list[Path]:
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text(encoding="utf-8"))]


def find_units(build: Path, folders: list[Path]) -> list[tuple[list[Path], Flags]]:
    alike = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        words = shlex.split(entry["command"])
        flags = tuple(words[1 : words.index("-o")])
        for source in sources_of(Path(entry["file"])):
            source = source.resolve()
            if any(source.is_relative_to(folder) for folder in folders):
                is_program = "\nint main(" in source.read_text(encoding="utf-8")
                alike[source if is_program else source.parent, flags].append(source)
    units = []
    for (_, flags), sources in alike.items():
        count = -(-len(sources) // FILES_IN_A_UNIT)
        units += [(sorted(sources)[start::count], flags) for start in range(count)]
    return sorted(units, key=lambda unit: -len(unit[0]))


def pasted(sources: list[Path]) -> str:
    """Leaves out what an earlier file has included, which would be a duplicate only here."""
    lines: list[str] = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include") and ".def" not in line}
        lines += [line for line in source.read_text(encoding="utf-8").splitlines() if line not in included]
    return "\n".join(lines) + "\n"


def clang_tidy(source: Path, flags: Flags) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source), "--", *flags]
    return subprocess.run([*command, "-Wno-unknown-warning-option"], capture_output=True, text=True, check=False)


def complaints(sources: list[Path], flags: Flags) -> list[str]:
    if len(sources) == 1:
        result = clang_tidy(sources[0], flags)
        return [result.stdout + result.stderr] if result.returncode else []
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder, "unit.cpp")
        unit.write_text(pasted(sources), encoding="utf-8")
        if clang_tidy(unit, (f"-iquote{sources[0].parent}", *flags)).returncode == 0:
            return []
    middle = len(sources) // 2
    return complaints(sources[:middle], flags) + complaints(sources[middle:], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[ROOT / folder for folder in FOLDERS])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    units = find_units(options.build, [folder.resolve() for folder in options.folders])
    if not units:
        parser.error("the build compiles nothing in those folders")
    with ThreadPoolExecutor(options.jobs) as pool:
        found = [text for texts in pool.map(lambda unit: complaints(*unit), units) for text in texts]
    print(*found, f"clang-tidy checked {sum(len(sources) for sources, _ in units)} files", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
