// The object that `@kernel` makes. It is written against CPython directly, because a bound `__call__` would cost a
// tuple, a method lookup and an overload search on every launch.
#include <nanobind/nanobind.h>
#include <structmember.h>

#include <cstddef>
#include <utility>
#include <vector>

#include "plan.h"
#include "raddle/core/error.h"
#include "raddle/driver/program.h"

namespace raddle::python {
namespace {

struct Kernel {
  PyObject base;
  vectorcallfunc entry;
  PyObject* compiler;
  /// Null or None until the first call after `init`.
  PyObject* plan;
  PyObject* attributes;
  PyObject* weak_references;

  [[nodiscard]] bool has_plan() const { return plan != nullptr && plan != Py_None; }
};

Kernel& kernel_of(PyObject* self) { return *reinterpret_cast<Kernel*>(self); }

/// To be held during a call, because another thread may call `reset` while this one compiles.
nb::object plan_of(PyObject* self) {
  if (Trace::is_active()) throw Error(ErrorKind::syntax, "a kernel cannot call a kernel; make the callee a func");
  const Kernel& kernel = kernel_of(self);
  if (!kernel.has_plan()) {
    nb::setattr(self, "_plan", nb::handle(kernel.compiler).attr("plan")(nb::handle(self)));
  }
  return nb::borrow(kernel.plan);
}

/// Borrowed from a sequence that holds them. The stable ABI hides its own array.
std::vector<PyObject*> items_of(nb::handle sequence) {
  std::vector<PyObject*> items;
  items.reserve(nb::len(sequence));
  for (const nb::handle item : sequence) items.push_back(item.ptr());
  return items;
}

nb::object describe(nb::handle kernel, const nb::tuple& arguments, Action action) {
  const nb::handle compiler = kernel_of(kernel.ptr()).compiler;
  const nb::object plan = plan_of(kernel.ptr());
  const nb::object ordered = compiler.attr("bind")(*arguments);
  return nb::inst_ptr<Plan>(plan)->call(compiler, items_of(ordered), action);
}

PyObject* call(PyObject* self, PyObject* const* objects, std::size_t flagged_count, PyObject* keywords) noexcept {
  try {
    const nb::handle compiler = kernel_of(self).compiler;
    const nb::object held = plan_of(self);
    Plan& plan = *nb::inst_ptr<Plan>(held);
    const std::size_t count = plan.parameters.size();
    if (keywords == nullptr && std::cmp_equal(PyVectorcall_NARGS(flagged_count), count)) {
      return plan.call(compiler, {objects, count}).release().ptr();
    }
    const nb::object bind = compiler.attr("bind");
    const nb::object ordered = nb::steal(PyObject_Vectorcall(bind.ptr(), objects, flagged_count, keywords));
    if (!ordered.is_valid()) return nullptr;
    return plan.call(compiler, items_of(ordered)).release().ptr();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* compiler = nullptr;
  if (PyArg_UnpackTuple(arguments, "Kernel", 1, 1, &compiler) == 0) return nullptr;
  PyObject* const self = PyType_GenericAlloc(type, 0);
  if (self == nullptr) return nullptr;
  kernel_of(self).entry = call;
  kernel_of(self).compiler = Py_NewRef(compiler);
  return self;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(kernel_of(self).compiler);
  Py_VISIT(kernel_of(self).attributes);
  return 0;
}

int clear(PyObject* self) {
  Py_CLEAR(kernel_of(self).compiler);
  Py_CLEAR(kernel_of(self).plan);
  Py_CLEAR(kernel_of(self).attributes);
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  clear(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

/// Calls a function of `raddle._kernel`, for CPython.
template <class... Objects>
PyObject* ask_python(const char* function, Objects... objects) noexcept {
  try {
    return nb::module_::import_("raddle._kernel").attr(function)(nb::handle(objects)...).release().ptr();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

/// Binds to an instance as a function does. `instance.kernel(...)` skips this.
PyObject* get(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self) : ask_python("BoundKernel", self, instance);
}

PyObject* get_adjoint(PyObject* self, void* /*closure*/) { return ask_python("adjoint_of", self); }

/// By name, as a function is.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) { return PyObject_GetAttrString(self, "__qualname__"); }

}  // namespace

void bind_launcher(nb::module_& module) {
  bind_plan(module);
  static PyMemberDef members[] = {
      {"_compiler", T_OBJECT, offsetof(Kernel, compiler), READONLY},
      {"_plan", T_OBJECT, offsetof(Kernel, plan), 0},
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Kernel, entry), READONLY},
      {"__dictoffset__", T_PYSSIZET, offsetof(Kernel, attributes), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Kernel, weak_references), READONLY},
      {},
  };
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}, {"grad", get_adjoint}, {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_new, reinterpret_cast<void*>(create)},
      {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
      {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
      {Py_tp_clear, reinterpret_cast<void*>(clear)},
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_descr_get, reinterpret_cast<void*>(get)},
      {Py_tp_methods, methods},
      {Py_tp_members, members},
      {Py_tp_getset, properties},
      {},
  };
  static PyType_Spec spec = {
      .name = "raddle._native.Kernel",
      .basicsize = sizeof(Kernel),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
               Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  const nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) throw nb::python_error();
  module.attr("Kernel") = type;
  nb::enum_<Action>(module, "Action")
      .value("launch_adjoint", Action::launch_adjoint)
      .value("tune", Action::tune)
      .value("show_ir", Action::show_ir)
      .value("show_assembly", Action::show_assembly)
      .value("show_ptx", Action::show_ptx)
      .value("show_remarks", Action::show_remarks)
      .value("instantiate", Action::instantiate);
  module.def("describe", describe);
}

}  // namespace raddle::python
