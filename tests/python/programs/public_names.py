"""Prints a module's public names, and the members of its objects, on one line: public_names.py MODULE."""

import importlib
import re
import sys

ti = importlib.import_module(sys.argv[1])
ti.init(ti.cpu, offline_cache=False)
pair = ti.types.struct(first=int, second=int)
spaces = {
    "": ti,
    "GUI.": ti.GUI(res=1, show_gui=False),
    "ScalarField.": ti.field(int, shape=1),
    "MatrixField.": ti.Vector.field(2, int, shape=1),
    "StructField.": pair.field(shape=1),
    "ScalarNdarray.": ti.ndarray(int, shape=1),
    "VectorNdarray.": ti.Vector.ndarray(2, int, shape=1),
    "MatrixNdarray.": ti.Matrix.ndarray(2, 2, int, shape=1),
    "Vector.": ti.Vector([1, 2]),
    "Matrix.": ti.Matrix([[1, 2], [3, 4]]),
    "Struct.": pair(),
    "SNode.": ti.root.dense(ti.i, 1),
    "FieldsBuilder.": ti.FieldsBuilder(),
}
for module in "types", "math", "tools", "linalg", "algorithms", "profiler", "ad":
    if hasattr(ti, module):
        spaces[f"{module}."] = getattr(ti, module)
for module in "block", "grid", "subgroup", "warp":
    spaces[f"simt.{module}."] = getattr(ti.simt, module)
for prefix in "tools.", "linalg.", "algorithms.":
    members = vars(spaces[prefix]) if prefix in spaces else {}
    spaces |= {
        f"{prefix}{name}.": member
        for name, member in members.items()
        if isinstance(member, type) and not name.startswith("_") and not issubclass(member, Exception)
    }

# Taichi has an attribute for every swizzle, and for each member of a struct.
generated = re.compile(r"(Vector|Matrix)\.([xyzw]+|[rgba]+|[stpq]+)|Struct(Field)?\.(first|second)")
names = (
    prefix + name
    for prefix, space in spaces.items()
    for name in dir(space)
    # Raddle has some members only to explain that they are missing.
    if not name.startswith("_") and (ti.__name__ == "taichi" or hasattr(space, name))
)
print(*(name for name in names if not generated.fullmatch(name)))
