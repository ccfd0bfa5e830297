"""Prints a module's public names on one line: public_names.py MODULE."""

import importlib
import sys

ti = importlib.import_module(sys.argv[1])
spaces = {"": ti, "types.": ti.types, "math.": ti.math, "tools.": ti.tools, "GUI.": ti.GUI}
print(*(prefix + name for prefix, space in spaces.items() for name in dir(space) if not name.startswith("_")))
