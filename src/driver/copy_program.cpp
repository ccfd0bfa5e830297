#include "driver/copy_program.h"

#include <fmt/core.h>

#include <mutex>

#include "driver/device_of.h"
#include "driver/device_state.h"
#include "raddle/lang/control.h"

namespace raddle::driver {
namespace {

Program trace_copy(const View& to, const View& from) {
  Trace trace(Device::State::unowned(device_of(to)), "copy");
  const lang::ArrayRef target = trace.field_parameter(to);
  const lang::ArrayRef source = trace.field_parameter(from);
  std::vector<lang::Range> ranges(to.rank());
  for (int axis = 0; axis < to.rank(); ++axis) ranges[axis] = {lang::integer(Scalar::i32, 0), target.extent(axis)};
  const std::vector<lang::Expr> position = ranges.empty() ? std::vector<lang::Expr>{} : lang::begin_for(ranges);
  const auto cell = [&](const lang::ArrayRef& array) {
    std::vector<lang::Expr> indices = position;
    for (int axis = 0; axis < to.rank(); ++axis)
      indices[axis] = lang::apply(Opcode::add, {indices[axis], array.origin(axis)});
    return array.with(Bounds::unchecked).at(indices);
  };
  const lang::Expr value = cell(source).load();
  cell(target).store(value);
  if (!ranges.empty()) lang::end_loop();
  return trace.finish();
}

}  // namespace

Invocation copy_invocation(const View& to, const View& from) {
  std::string key = "copy " + to_string(to.element_type());
  for (const View& view : {to, from}) {
    for (const Layout::Axis& axis : view.layout().axes) {
      key += fmt::format(" from {}", axis.origin);
      for (const auto& [extent, stride] : axis.digits) key += fmt::format(" {}:{}", extent, stride);
    }
  }
  Device::State& device = device_of(to).state();
  const std::scoped_lock lock(device.library_mutex);
  if (!device.library.contains(key)) device.library.emplace(key, trace_copy(to, from));
  return {device.library.at(key), std::vector<Bits>(2), {to, from}};
}

}  // namespace raddle::driver
