// A kernel's parameters, arrays and statements.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "array_argument.h"
#include "convert.h"
#include "lists.h"
#include "raddle/driver/program.h"
#include "raddle/lang/control.h"
#include "raddle/lang/routine.h"
#include "raddle/lang/simt.h"
#include "storage.h"

namespace raddle::python {
namespace {

/// A `Trace`, and what Python's syntax adds to it.
struct Tracing {
  Tracing(const Device& device, std::string name) : trace(device, std::move(name)) {}

  Trace trace;
  /// The program keeps each captured view alive, so no address here is reused.
  std::unordered_map<const View::State*, nb::object> captures;
  /// One object for each recursive function, whose address stands for it.
  nb::dict routines;
  /// Set by `loop_config` for the next loop.
  lang::LoopConfig next_loop;
};

thread_local Tracing* active = nullptr;

Tracing& current() {
  if (active == nullptr) throw Error(ErrorKind::syntax, "this can be used only inside a kernel");
  return *active;
}

Program trace(const Device& device, std::string name, nb::handle body) {
  struct Activation {
    Tracing* outer;
    ~Activation() { active = outer; }
  };
  Tracing tracing(device, std::move(name));
  const Activation activation{std::exchange(active, &tracing)};
  body();
  return tracing.trace.finish();
}

nb::object capture(nb::pointer_and_handle<Storage> storage) {
  const View& view = allocated_storage(storage.h)->view;
  Tracing& tracing = current();
  nb::object& reference = tracing.captures[&view.state()];
  if (!reference.is_valid()) reference = nb::cast(tracing.trace.capture(view));
  return reference;
}

nb::list begin_for(nb::handle bounds) {
  std::vector<lang::Range> ranges;
  for (const nb::handle pair : bounds) ranges.push_back({to_index(pair[0]), to_index(pair[1])});
  return wrap_each(lang::begin_for(ranges, take_loop_config()));
}

nb::list call(nb::handle key, nb::handle arguments, const std::vector<ValueType>& result_types, nb::handle body) {
  const nb::object identity = current().routines.attr("setdefault")(key, key);
  return wrap_each(
      lang::call(identity.ptr(), to_exprs(arguments), result_types,
                 [&](std::span<const lang::Expr> parameters) { return to_exprs(body(wrap_each(parameters))); }));
}

void bind_parameters(nb::module_& module) {
  nb::class_<lang::ArrayRef>(module, "ArrayRef")
      .def_prop_ro("element", [](const lang::ArrayRef& array) { return array.element_type(); })
      .def_prop_ro("rank", &lang::ArrayRef::rank)
      .def("with_bounds", &lang::ArrayRef::with)
      .def_prop_ro("has_origins", &lang::ArrayRef::has_origins)
      .def("slice", [](const lang::ArrayRef& array, nb::handle start, nb::handle length, int axis,
                       std::int64_t step) { return array.slice(to_index(start), to_index(length), axis, step); })
      .def("clip",
           [](const lang::ArrayRef& array, const nb::slice& bounds, int axis, std::int64_t step) {
             const auto bound = [&](const char* name) {
               const nb::object value = bounds.attr(name);
               return value.is_none() ? std::nullopt : std::optional(to_index(value));
             };
             return array.clip(bound("start"), bound("stop"), axis, step);
           })
      .def("select",
           [](const lang::ArrayRef& array, nb::handle index, int axis) { return array.select(to_index(index), axis); })
      .def("origin", [](const lang::ArrayRef& array, int axis) { return wrap(array.origin(axis)); })
      .def("extent", [](const lang::ArrayRef& array, int axis) { return wrap(array.extent(axis)); })
      .def(
          "at", [](const lang::ArrayRef& array, nb::handle index) { return wrap(array.at(to_indices(index))); },
          nb::arg().none());

  module.def("capture", capture);
  module.def("value_parameter", [](const ValueType& type) { return wrap(current().trace.value_parameter(type)); });
  module.def("array_parameter", [](nb::handle example, int element_rank) {
    return current().trace.array_parameter(ArrayArgument(example, element_rank).view());
  });
  module.def("field_parameter", [](const View& example) { return current().trace.field_parameter(example); });
  module.def("add_result", [](const ValueType& type) { return wrap(current().trace.add_result(type)); });
}

void bind_statements(nb::module_& module) {
  module.def("declare", [](nb::handle initial) { return wrap(lang::declare(to_expr(initial))); }, nb::arg().none());
  module.def("declare_before",
             [](int block, const ValueType& type) { return wrap(lang::declare_before(block, type)); });

  module.def("set_location", lang::set_location);
  module.def("call", call);
  module.def("check_references", [](nb::handle objects) {
    std::vector<lang::Place> places;
    for (const nb::handle object : objects) places.push_back(nb::cast<const PlaceValue&>(object).place);
    lang::check_references(places);
  });
  module.def("enter_call", lang::enter_call);
  module.def("leave_call", lang::leave_call);

  module.def("begin_if", [](nb::handle condition) { lang::begin_if(to_expr(condition)); }, nb::arg().none());
  module.def("begin_else", lang::begin_else);
  module.def("end_if", lang::end_if);

  module.def("configure_loop",
             [](bool serial, int block_size, int max_threads, std::string name, int lanes, bool concurrent) {
               current().next_loop = {serial, block_size, max_threads, std::move(name), lanes, concurrent};
             });
  module.def("begin_for", begin_for);
  module.def("begin_stepped_for", [](nb::handle begin, nb::handle end, nb::handle step) {
    const lang::Range range{to_index(begin), to_index(end)};
    return wrap(lang::begin_for(range, to_index(step), take_loop_config()));
  });
  module.def("begin_launch", [](nb::handle extents, const std::vector<int>& block) {
    std::vector<lang::Expr> grid;
    for (const nb::handle extent : extents) grid.push_back(to_index(extent));
    const lang::LaunchPosition position = lang::begin_launch(grid, block, take_loop_config());
    return nb::make_tuple(wrap(position.block), wrap(position.thread));
  });
  module.def("begin_loop", lang::begin_loop);
  module.def("loop_while", [](nb::handle condition) { lang::loop_while(to_expr(condition)); }, nb::arg().none());
  module.def("end_loop", lang::end_loop);
  module.def("break_loop", lang::break_loop);
  module.def("continue_loop", lang::continue_loop);

  module.def("begin_block", lang::begin_block);
  module.def("leave_block", lang::leave_block);
  module.def("end_block", lang::end_block);
  module.def("is_unconditional_in", lang::is_unconditional_in);
}

}  // namespace

lang::LoopConfig take_loop_config() { return std::exchange(current().next_loop, {}); }

void bind_tracing(nb::module_& module) {
  const nb::class_<Program> program(module, "Program");
  module.def("trace", trace);
  module.def("is_tracing", [] { return active != nullptr; });
  bind_parameters(module);
  bind_statements(module);
}

}  // namespace raddle::python
