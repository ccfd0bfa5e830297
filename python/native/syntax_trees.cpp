// Parsing, out of the garbage collector's sight. It would visit a tree several times, which for a long function takes
// longer than to parse it. And on Python 3.11, a thread switch in a collection can make `ast.parse` raise
// `SystemError`.
#include <vector>

#include "module.h"

namespace raddle::python {
namespace {

/// After 3.11 it runs only between bytecodes, and needs no pause.
class PausedCollector {
 public:
  PausedCollector() = default;
  PausedCollector(const PausedCollector&) = delete;
  PausedCollector& operator=(const PausedCollector&) = delete;
  ~PausedCollector() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = Py_Version < 0x030c0000 && PyGC_Disable() != 0;
};

/// What has one reference, from within a tree, is in no cycle, and dies with the tree.
void untrack(nb::handle tree) {
  using Objects = std::vector<PyObject*>;
  const visitproc add_if_owned = [](PyObject* child, void* objects) {
    if (Py_REFCNT(child) == 1 && PyObject_GC_IsTracked(child) != 0) static_cast<Objects*>(objects)->push_back(child);
    return 0;
  };
  for (Objects waiting{tree.ptr()}; !waiting.empty();) {
    PyObject* object = waiting.back();
    waiting.pop_back();
    const auto traverse = reinterpret_cast<traverseproc>(PyType_GetSlot(Py_TYPE(object), Py_tp_traverse));
    traverse(object, add_if_owned, &waiting);
    PyObject_GC_UnTrack(object);
  }
}

nb::object parse(const nb::str& source) {
  const nb::object only_the_tree = nb::module_::import_("ast").attr("PyCF_ONLY_AST");
  const PausedCollector paused;
  nb::object tree = nb::builtins()["compile"](source, "<unknown>", "exec", only_the_tree, /*dont_inherit=*/true);
  untrack(tree);
  return tree;
}

}  // namespace

void bind_syntax_trees(nb::module_& module) { module.def("parse", parse); }

}  // namespace raddle::python
