#include "plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <forward_list>
#include <utility>

#include "array_argument.h"
#include "components.h"
#include "convert.h"
#include "device.h"
#include "raddle/driver/derivatives.h"
#include "raddle/driver/interop.h"
#include "raddle/driver/module_builder.h"
#include "raddle/tensor/tensor.h"
#include "storage.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

bool is_bound_method(nb::handle object) {
  static const nb::handle type = nb::object(nb::module_::import_("types").attr("MethodType")).release();
  return object.type().is(type);
}

nb::list list_of(const auto& objects) {
  nb::list list;
  for (PyObject* const object : objects) list.append(nb::handle(object));
  return list;
}

/// One call's arguments as a launch takes them, and the key of the program that they need. It allocates only for
/// borrowed arrays, packs and unusually long argument lists.
class Call {
 public:
  Call(Plan& plan, Action action, bool shares_fields)
      : plan_(plan), is_adjoint_(action == Action::launch_adjoint), shares_fields_(shares_fields) {}

  void add(const Parameter& parameter, nb::handle object) {
    switch (parameter.kind) {
      case Parameter::Kind::value:
        for_each_component(parameter.type, object, [&](Bits bits) { arguments_.push_back({.bits = bits}); });
        break;
      case Parameter::Kind::array:
        add_array(parameter.type.shape.rank, object);
        break;
      case Parameter::Kind::template_:
        add_template(object);
        break;
      case Parameter::Kind::struct_:
        add_struct(parameter, object);
        break;
      case Parameter::Kind::pack:
        add_pack(parameter, object);
        break;
    }
  }

  /// Call once, after the last argument.
  [[nodiscard]] nb::bytes finish_key() {
    const Device* const device = device_ != nullptr ? device_ : entered_device();
    append(device != nullptr ? static_cast<const void*>(&device->state()) : nullptr);
    for (PyObject* const field : fields_) append(field);
    return nb::bytes(key_.data(), key_.size());
  }
  /// The part of the key that is the same for other fields of the same types and layouts.
  [[nodiscard]] nb::bytes twin_key() const {
    return nb::bytes(key_.data(), key_.size() - (fields_.size() * sizeof(void*)));
  }
  /// That of the arguments, or None if they belong to none.
  [[nodiscard]] nb::object device() const { return device_ != nullptr ? nb::cast(Device(*device_)) : nb::none(); }
  [[nodiscard]] std::span<const Argument> arguments() const { return {arguments_.data(), arguments_.size()}; }

  void launch(const Program& program, std::span<Bits> results) const {
    if (borrowed_.empty()) return program.launch(arguments(), results);
    for (const ArrayArgument& array : borrowed_) array.before_launch();
    launch_with_copies(program, arguments(), results);
    for (const ArrayArgument& array : borrowed_) array.after_launch();
  }

  void launch_adjoint(const Program& program) const {
    const Unlocked unlocked;
    for (const ArrayArgument& array : borrowed_) array.before_launch();
    program.launch_adjoint(arguments());
    for (const ArrayArgument& array : borrowed_) array.after_launch();
  }

  [[nodiscard]] bool tune(const Program& program) const {
    const Unlocked unlocked;
    for (const ArrayArgument& array : borrowed_) array.before_launch();
    return program.tune(arguments());
  }

  [[nodiscard]] KernelInstance instantiate(const Program& program) const {
    KernelInstance instance{program};
    for (const Argument& argument : arguments()) {
      if (argument.view != nullptr) instance.arrays.push_back(*argument.view);
    }
    return instance;
  }

  /// The objects whose addresses are in the twin key, and those in the rest of the key.
  [[nodiscard]] nb::list identities() const { return list_of(identities_); }
  [[nodiscard]] nb::list fields() const { return list_of(fields_); }

 private:
  enum class Tag : std::uint8_t { field, members, integer, real, complex, tuple, method, identity };

  void add_struct(const Parameter& parameter, nb::handle object) {
    const auto mismatch = [&] {
      PyErr_Clear();
      return Error(ErrorKind::argument, fmt::format("expected a struct with the members {}, but got {}",
                                                    fmt::join(parameter.names, ", "), nb::repr(object).c_str()));
    };
    if (std::cmp_not_equal(PyObject_Size(object.ptr()), parameter.names.size())) throw mismatch();
    for (std::size_t number = 0; number < parameter.names.size(); ++number) {
      const nb::object member = nb::steal(PyMapping_GetItemString(object.ptr(), parameter.names[number].c_str()));
      if (!member.is_valid()) throw mismatch();
      add(parameter.members[number], member);
    }
  }

  void add_pack(const Parameter& parameter, nb::handle object) {
    for (std::size_t number = 0; number < parameter.names.size(); ++number) {
      const std::string& name = parameter.names[number];
      const nb::handle member = held_.emplace_back(nb::getattr(object, name.c_str(), nb::handle()));
      if (!member.is_valid()) {
        throw Error(ErrorKind::argument, fmt::format("expected an object with the members {}, but got {}",
                                                     fmt::join(parameter.names, ", "), class_name_of(object)));
      }
      try {
        add(parameter.members[number], member);
      } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("member '{}': {}", name, error.message()));
      }
    }
  }

  void add_array(int element_rank, nb::handle object) {
    const Storage* const storage = allocated_storage(object);
    if (storage != nullptr && !storage->is_field) {
      add_device(storage->device);
      return add_view(storage->view, storage->signature);
    }
    if (const auto* const structs = instance<StructStorage>(object)) {
      if (structs->is_field) throw Error(ErrorKind::argument, "expected an ndarray, but got a field; use template()");
      for (const nb::handle leaf : begin_members(object)) add_array(nb::cast<int>(leaf[1]), leaf[0]);
      return;
    }
    const View& view = borrowed_.emplace_front(object, element_rank).view();
    if (instance<Tensor>(object) != nullptr && view.device()) add_device(&*view.device());
    if (view) add_gradient(view, element_rank, object);
    if (view) return add_view(view, array_signature(view));
    try {
      add_array(0, held_.emplace_back(nb::module_::import_("raddle._struct_ndarray").attr("borrow")(object)));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      throw Error(ErrorKind::argument, nb::str(error.value()).c_str());
    }
  }

  void add_gradient(const View& view, int element_rank, nb::handle object) {
    const nb::object gradient = own_gradient_of(object, is_adjoint_);
    if (gradient.is_none()) return;
    set_derivative(view, Derivative::gradient,
                   borrowed_.emplace_front(held_.emplace_back(gradient), element_rank).view());
  }

  void add_template(nb::handle object) {
    const Storage* const storage = allocated_storage(object);
    if (storage != nullptr) add_device(storage->device);
    if (storage != nullptr && storage->is_field && shares_fields_) {
      append(Tag::field);
      fields_.push_back(object.ptr());
      return add_view(storage->view, storage->signature);
    }
    const auto* const structs = instance<StructStorage>(object);
    if (structs == nullptr || !structs->is_field || !shares_fields_) return add_constant(object);
    for (const nb::handle leaf : begin_members(object)) add_template(leaf[0]);
  }

  /// Adds the type of a `StructStorage`, and gives its leaves.
  nb::object begin_members(nb::handle object) {
    static PyObject* const type = PyUnicode_InternFromString("_type");
    static PyObject* const leaves = PyUnicode_InternFromString("_leaves");
    // The class's own way of finding attributes is Python code.
    const auto attribute = [&](PyObject* name) {
      nb::object value = nb::steal(PyObject_GenericGetAttr(object.ptr(), name));
      if (!value.is_valid()) throw nb::python_error();
      return value;
    };
    append(Tag::members);
    add_identity(attribute(type));
    return attribute(leaves);
  }

  void add_device(const Device* device) {
    if (device_ == nullptr) device_ = device;
    if (device != nullptr && *device != *device_) refuse_mixture(*device);
  }

  [[noreturn]] void refuse_mixture(const Device& device) const {
    throw Error(ErrorKind::argument,
                fmt::format("it is on {}, but an earlier argument is on a different device, {}; copy it with copy_from",
                            describe(device), describe(*device_)));
  }

  void add_view(const View& view, const std::string& signature) {
    arguments_.push_back({.view = &view});
    key_.append(signature);
  }

  /// Numbers, strings and tuples count by value, and anything else by identity.
  void add_constant(nb::handle object) {
    PyObject* const pointer = object.ptr();
    std::int64_t integer = 0;
    if (PyLong_CheckExact(pointer) && nb::try_cast(object, integer)) {
      append(Tag::integer, integer);
    } else if (PyFloat_Check(pointer)) {
      append(Tag::real, PyFloat_AsDouble(pointer));
    } else if (PyTuple_Check(pointer)) {
      append(Tag::tuple, nb::len(object));
      add_identity(object.type());
      for (const nb::handle item : object) add_constant(item);
    } else if (is_bound_method(object)) {
      append(Tag::method);
      add_identity(object.attr("__func__"));
      add_identity(object.attr("__self__"));
    } else if (is_numpy_scalar(object)) {
      // Held, since its address may go into the key. A long double's is itself.
      const nb::handle plain = held_.emplace_back(object.attr("item")());
      plain.type().is(object.type()) ? add_identity(object) : add_constant(plain);
    } else if (PyComplex_CheckExact(pointer)) {
      append(Tag::complex, PyComplex_RealAsDouble(pointer), PyComplex_ImagAsDouble(pointer));
    } else if (PyUnicode_CheckExact(pointer) || PyBytes_CheckExact(pointer) || PyLong_CheckExact(pointer)) {
      PyObject* const first = PyDict_GetItem(plan_.interned.ptr(), pointer);
      if (first == nullptr) plan_.interned[object] = object;
      append(Tag::identity, first == nullptr ? pointer : first);
    } else {
      add_identity(object);
    }
  }

  void add_identity(nb::handle object) {
    append(Tag::identity, object.ptr());
    identities_.push_back(object.ptr());
  }

  template <class... Parts>
  void append(const Parts&... parts) {
    (key_.append(reinterpret_cast<const char*>(&parts), reinterpret_cast<const char*>(&parts + 1)), ...);
  }

  Plan& plan_;
  bool is_adjoint_;
  bool shares_fields_;
  const Device* device_ = nullptr;
  fmt::basic_memory_buffer<Argument, 32> arguments_;
  fmt::basic_memory_buffer<char, 512> key_;
  fmt::basic_memory_buffer<PyObject*, 8> identities_;
  fmt::basic_memory_buffer<PyObject*, 8> fields_;
  std::forward_list<ArrayArgument> borrowed_;
  std::vector<nb::object> held_;  ///< What the arguments point into, where the caller may not be holding it.
};

/// Has the compiler raise the error again, with the kernel's location and the parameter's name.
void reject(nb::handle compiler, nb::handle position, const Error& error) {
  compiler.attr("reject")(position, error.message().c_str());
}

nb::object launch(const Program& program, const Call& call, nb::handle compiler, bool returns_scalar) {
  const std::vector<ValueType>& types = program.result_types();
  std::size_t count = 0;
  for (const ValueType& type : types) count += type.shape.size();
  fmt::basic_memory_buffer<Bits, 16> results;
  results.resize(count);
  try {
    // How long a kernel runs depends on its data, and a lock that no one wants costs tens of nanoseconds.
    const Unlocked unlocked;
    call.launch(program, {results.data(), count});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::argument) reject(compiler, nb::none(), error);
    throw;
  }
  if (types.empty()) return nb::none();
  if (returns_scalar && !types[0].shape.is_complex) return from_bits(types[0].scalar, results[0]);
  nb::list components;
  for (const ValueType& type : types) {
    for (int k = 0; k < type.shape.size(); ++k) components.append(from_bits(type.scalar, results[components.size()]));
  }
  return compiler.attr("result")(components);
}

nb::object perform(Action action, nb::handle program, const Call& call, nb::handle compiler, bool returns_scalar) {
  const Program& traced = *nb::inst_ptr<Program>(program);
  if (action == Action::launch) return launch(traced, call, compiler, returns_scalar);
  if (action == Action::launch_adjoint) {
    call.launch_adjoint(traced);
    return nb::none();
  }
  if (action == Action::tune) return nb::bool_(call.tune(traced));
  if (action == Action::instantiate) return nb::cast(call.instantiate(traced));
  if (action == Action::show_ir) return nb::str(traced.ir().c_str());
  constexpr int hopper = 90;
  if (action == Action::show_ptx) return nb::cast(without_gil([&] { return traced.ptx(call.arguments(), hopper); }));
  const auto show = action == Action::show_assembly ? &Program::assembly : &Program::remarks;
  return nb::cast(without_gil([&] { return (traced.*show)(call.arguments()); }));
}

}  // namespace

nb::object Plan::call(nb::handle compiler, std::span<PyObject* const> objects, Action action) {
  const auto key_of = [&](Call& call) {
    for (std::size_t position = 0; position < objects.size(); ++position) {
      try {
        call.add(parameters[position], objects[position]);
      } catch (const Error& error) {
        reject(compiler, nb::int_(position), error);
        throw;
      }
    }
    return call.finish_key();
  };
  const auto find = [&](const nb::bytes& key) { return nb::borrow(PyDict_GetItem(programs.ptr(), key.ptr())); };

  Call call(*this, action, shares_fields);
  const nb::bytes key = key_of(call);
  if (const nb::object program = find(key)) return perform(action, program, call, compiler, returns_scalar);
  if (!shares_fields) {
    // Fields that were given a shared trace keep it, and so the values that it took from Python.
    Call shared(*this, action, true);
    if (const nb::object program = find(key_of(shared))) {
      return perform(action, program, shared, compiler, returns_scalar);
    }
  }
  const nb::object program = compiler.attr("specialise")(programs, key, call.twin_key(), list_of(objects),
                                                         call.identities(), call.fields(), call.device());
  if (!program.is_none()) return perform(action, program, call, compiler, returns_scalar);
  // The kernel asks which field it was given, so from now on no trace is shared.
  shares_fields = false;
  return this->call(compiler, objects, action);
}

void bind_plan(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter")
      .def_static("value", [](const ValueType& type) { return Parameter{Parameter::Kind::value, type}; })
      .def_static("array",
                  [](int element_rank) { return Parameter{Parameter::Kind::array, {.shape = {.rank = element_rank}}}; })
      .def_static("struct",
                  [](std::vector<std::string> names, std::vector<Parameter> members) {
                    return Parameter{Parameter::Kind::struct_, {}, std::move(names), std::move(members)};
                  })
      .def_static("pack",
                  [](std::vector<std::string> names, std::vector<Parameter> members) {
                    return Parameter{Parameter::Kind::pack, {}, std::move(names), std::move(members)};
                  })
      .def_static("template", [] { return Parameter{Parameter::Kind::template_}; });

  nb::class_<Plan>(module, "Plan")
      .def("__init__", [](Plan* self, std::vector<Parameter> parameters, bool returns_scalar) {
        new (self) Plan{.parameters = std::move(parameters), .returns_scalar = returns_scalar};
      });
}

}  // namespace raddle::python
