"""Checks that each named library exports only Raddle's API, and needs only the C and C++ libraries."""

import re
import subprocess
import sys
from pathlib import Path

INCLUDE = Path(__file__).parents[2] / "include"
PUBLIC_WORDS = {word for header in INCLUDE.rglob("*.*") for word in re.findall(r"\w+", header.read_text("utf-8"))}
PRIVATE = re.compile(r"raddle::(autodiff|codegen|interp|passes|runtime)::|::State::")
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|raddle))\.so")
NETWORK = {"socket", "connect", "getaddrinfo"}


def symbols(library, which):
    """Without their parameters, template arguments and versions."""
    mangled = subprocess.check_output(["nm", "--dynamic", which, "--just-symbols", library], text=True)
    names = subprocess.check_output(["c++filt", "--no-params"], input=mangled, text=True).splitlines()
    return [re.sub(r"^[a-zA-Z ]+ for |\[abi:\w+\]|[<(@].*", "", name) for name in names]


def is_public(name):
    words = re.findall(r"\w+", name)
    return name.startswith(("raddle::", "raddle_")) and PUBLIC_WORDS.issuperset(words) and not PRIVATE.search(name)


def faults(library):
    exported = symbols(library, "--defined-only")
    if not exported:
        yield "exports nothing"
    yield from (f"exports {name}" for name in exported if name != "PyInit__native" and not is_public(name))
    yield from (f"calls {name}" for name in NETWORK.intersection(symbols(library, "--undefined-only")))
    needed = re.findall(r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", library], text=True))
    yield from (f"needs {name}" for name in needed if not SYSTEM.match(name))


if __name__ == "__main__":
    sys.exit("\n".join(f"{library} {fault}" for library in sys.argv[1:] for fault in faults(library)) or None)
