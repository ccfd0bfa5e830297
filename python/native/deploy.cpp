// Saving kernels to a module, and launching them from one.
#include "deploy.h"

#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <forward_list>

#include "array_argument.h"
#include "components.h"
#include "convert.h"
#include "raddle/deploy/module.h"
#include "raddle/driver/derivatives.h"
#include "raddle/driver/interop.h"
#include "raddle/driver/module_builder.h"
#include "raddle/driver/no_derivative.h"
#include "reports.h"
#include "unlocked.h"

namespace raddle::python {
namespace {

using deploy::Operand;

/// Python's arguments as a saved kernel's operands, with the memory that those point to.
class Operands {
 public:
  void add_array(const ValueType& element, bool is_written, nb::handle object) {
    const View& view = arrays_.emplace_front(object, 0).view();
    if (!view) throw Error(ErrorKind::argument, "pass an array of structs member by member");
    const Arch arch = view.device() ? view.device()->arch() : Arch::cpu;
    if (arch == Arch::vulkan)
      throw Error(ErrorKind::argument, "a module cannot use a Vulkan ndarray; pass a NumPy array");
    arrays_.front().before_launch();
    if (const nb::object gradient = own_gradient_of(object, false); !gradient.is_none()) {
      set_derivative(view, Derivative::gradient, arrays_.emplace_front(gradient, 0).view());
    }
    refuse_derivative(view, "a saved kernel's use", "call the kernel that it was saved from");
    if (is_written) prepare_for_write(view);
    if (view.device()) view.device()->synchronise();
    std::vector<std::int64_t> extents = view.extents();
    const Shape& shape = view.element_type().shape;
    if (shape.is_complex != element.shape.is_complex) {
      throw Error(ErrorKind::argument, fmt::format("expected an array of {}, but got {}", to_string(element),
                                                   to_string(view.element_type())));
    }
    add_axes(extents, shape);
    all.push_back({view.element_type().scalar, view.data(), std::move(extents), view.byte_strides(), view.is_writable(),
                   arch == Arch::cuda});
  }

  /// Room for a value or a result, with a word for each component.
  std::span<Bits> add_words(const ValueType& type) {
    std::vector<Bits>& words = words_.emplace_front(type.shape.size());
    Operand& operand = all.emplace_back(Operand{.scalar = type.scalar, .data = words.data(), .is_writable = true});
    add_axes(operand.extents, type.shape);
    if (type.shape.rank > 1) operand.byte_strides.push_back(type.shape.columns * std::int64_t{sizeof(Bits)});
    if (type.shape.rank > 0) operand.byte_strides.push_back(sizeof(Bits));
    return words;
  }

  std::vector<Operand> all;

 private:
  static void add_axes(std::vector<std::int64_t>& extents, const Shape& shape) {
    if (shape.rank > 0) extents.push_back(shape.rows);
    if (shape.rank > 1) extents.push_back(shape.columns);
  }

  std::forward_list<ArrayArgument> arrays_;
  std::forward_list<std::vector<Bits>> words_;
};

/// Gives a list of components for each result.
nb::list launch(const deploy::Kernel& kernel, const nb::tuple& arguments) {
  const std::vector<deploy::Kernel::Parameter> parameters = kernel.parameters();
  if (arguments.size() != parameters.size()) {
    throw Error(ErrorKind::argument, fmt::format("kernel '{}' takes {} arguments, not {}", kernel.name(),
                                                 parameters.size(), arguments.size()));
  }
  Operands operands;
  for (std::size_t position = 0; position < parameters.size(); ++position) {
    const auto& [type, is_array, rank, is_written] = parameters[position];
    try {
      if (is_array) {
        operands.add_array(type, is_written, arguments[position]);
      } else {
        for_each_component(type, arguments[position],
                           [next = operands.add_words(type).begin()](Bits bits) mutable { *next++ = bits; });
      }
    } catch (const Error& error) {
      throw Error(error.kind(),
                  fmt::format("argument {} of kernel '{}': {}", position + 1, kernel.name(), error.message()));
    }
  }
  const std::vector<ValueType> types = kernel.result_types();
  std::vector<std::span<Bits>> results;
  results.reserve(types.size());
  for (const ValueType& type : types) results.push_back(operands.add_words(type));
  try {
    const Unlocked unlocked;
    kernel.launch(operands.all);
  } catch (const Error& error) {
    // Its files have no folders, so a line that Python looked up could be any other file's.
    throw Error(error.kind(), error.what());
  }
  nb::list lists;
  for (std::size_t result = 0; result < types.size(); ++result) {
    nb::list components;
    const Scalar scalar = types[result].scalar;
    for (const Bits& word : results[result]) components.append(from_bits(scalar, read_bits(scalar, &word)));
    lists.append(components);
  }
  return lists;
}

}  // namespace

void bind_deploy(nb::module_& module) {
  const nb::class_<KernelInstance> instance(module, "KernelInstance");

  nb::class_<ModuleBuilder>(module, "ModuleBuilder")
      .def(nb::init<const Device&, const std::vector<std::string>&, int>())
      .def_ro_static("default_threads", &ModuleBuilder::default_threads)
      .def("add", &ModuleBuilder::add, WithoutGil())
      .def("save", [](const ModuleBuilder& self, const std::filesystem::path& path) { self.save(path); }, WithoutGil());

  nb::class_<deploy::Kernel>(module, "SavedKernel")
      .def("result_types", &deploy::Kernel::result_types)
      .def("launch", launch);

  nb::class_<deploy::Module>(module, "Module")
      .def("__init__",
           [](deploy::Module* self, const std::filesystem::path& path, const std::string& target, int threads,
              std::uint64_t random_seed, const std::string& gpu) {
             new (self) deploy::Module(path, {target, threads, random_seed, gpu, print_to_python});
           })
      .def("target", &deploy::Module::target)
      .def("kernel_names", &deploy::Module::kernel_names)
      .def("kernel", [](const deploy::Module& self, const std::string& name) { return self.kernel(name); });
}

}  // namespace raddle::python
