// Calling a kernel: from Python's arguments to a launch, with no Python code on the way once it is compiled.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "module.h"
#include "raddle/core/types.h"

namespace raddle::python {

struct Parameter {
  enum class Kind : std::uint8_t { value, array, template_, struct_, pack };

  Kind kind = Kind::value;
  /// Of an array, only the rank counts here: it says how many of a NumPy array's axes are the element.
  ValueType type;
  /// Of a struct, whose members are items, or of a pack, whose members are attributes.
  std::vector<std::string> names;
  std::vector<Parameter> members;
};

enum class Action : std::uint8_t {
  launch,
  launch_adjoint,
  tune,
  show_ir,
  show_assembly,
  show_ptx,
  show_remarks,
  instantiate
};

/// How one kernel takes its arguments, and the programs traced for it so far.
struct Plan {
  std::vector<Parameter> parameters;
  /// From the bytes of a key to a `Program`. Python fills it, and drops an entry when an object in its key dies.
  nb::dict programs;
  /// One object for each string or other immutable value seen, so that its address can stand for its value.
  nb::dict interned;
  /// Whether a field passed as a template argument is an argument of the program, which its twins may share.
  bool shares_fields = true;
  /// Whether the result is one scalar. Any other goes through the compiler's `result`.
  bool returns_scalar = false;

  /// `compiler` is the kernel's `KernelCompiler`, which is asked for what is missing.
  nb::object call(nb::handle compiler, std::span<PyObject* const> objects, Action action = Action::launch);
};

void bind_plan(nb::module_& module);

}  // namespace raddle::python
