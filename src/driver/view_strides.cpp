// Views to and from an address and strides, which is how other libraries describe memory.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "driver/device_state.h"
#include "driver/reject.h"
#include "driver/view_state.h"

namespace raddle {
namespace {

using driver::reject;

View::State strided(void* data, const ValueType& element, std::span<const std::int64_t> extents,
                    std::span<const std::int64_t> byte_strides, bool writable) {
  driver::check_element(element);
  const Shape& shape = element.shape;
  const std::int64_t rank = std::ssize(extents) - shape.rank;
  if (extents.size() != byte_strides.size()) reject("an array needs a stride for each extent");
  if (rank < 0 || (shape.rank > 0 && extents[rank] != shape.rows) ||
      (shape.rank > 1 && extents[rank + 1] != shape.columns)) {
    reject(fmt::format("an array of shape ({}) does not end with the axes of {}", fmt::join(extents, ", "),
                       to_string(element)));
  }
  View::State state{.address = runtime::address_of(data), .element = element, .writable = writable};
  const int scalar_bytes = byte_size(element.scalar);
  bool aligned = state.address % scalar_bytes == 0;
  double bytes_spanned = 0;  // Not integers, which might wrap.
  double scalar_count = 1;
  for (std::int64_t axis = 0; axis < std::ssize(extents); ++axis) {
    if (extents[axis] < 0) reject(fmt::format("an array cannot have an extent of {}", extents[axis]));
    const std::int64_t stride = extents[axis] > 1 ? byte_strides[axis] : 0;
    aligned = aligned && stride % scalar_bytes == 0;
    bytes_spanned += std::abs(static_cast<double>(stride)) * static_cast<double>(extents[axis]);
    scalar_count *= static_cast<double>(extents[axis]);
    if (axis <= rank) state.layout.axes.emplace_back();
    state.layout.axes.back().digits.push_back({extents[axis], stride / scalar_bytes});
  }
  if (std::max(bytes_spanned, scalar_count * scalar_bytes) > 0x1p62) {
    reject(fmt::format("an array of shape ({}) and strides ({}) cannot fit in memory", fmt::join(extents, ", "),
                       fmt::join(byte_strides, ", ")));
  }
  if (data == nullptr && state.layout.span() > 0) reject("an array with cells cannot have a null address");
  if (!aligned && state.layout.span() > 0) {
    reject(fmt::format("an array of {} must be aligned to {} bytes: pass a copy", name(element.scalar), scalar_bytes));
  }
  return state;
}

}  // namespace

View View::borrow(void* data, const ValueType& element, std::span<const std::int64_t> extents,
                  std::span<const std::int64_t> byte_strides, bool writable) {
  return State::finish(strided(data, element, extents, byte_strides, writable));
}

View View::wrap(const Device& device, void* data, const ValueType& element, std::span<const std::int64_t> extents,
                std::span<const std::int64_t> byte_strides, bool writable, std::shared_ptr<const void> owner) {
  State state = strided(data, element, extents, byte_strides, writable);
  state.device = device;
  runtime::Backend* const backend = device.state().backend.get();
  state.buffer = std::make_shared<runtime::Buffer>(state.address, 0, [backend, owner = std::move(owner)] {
    if (owner.use_count() > 0) backend->keep_while_busy(owner);
  });
  return State::finish(std::move(state));
}

void* View::data() const {
  driver::refuse_virtual(state(), "share its memory; copy it instead");
  return runtime::host_pointer(state().address);
}

bool View::is_strided() const {
  return !is_virtual() && std::ranges::all_of(std::span(layout().axes).first(rank()),
                                              [](const Layout::Axis& axis) { return axis.digits.size() == 1; });
}

std::vector<std::int64_t> View::byte_strides() const {
  if (!is_strided()) reject("the field is laid out in blocks, which strides cannot describe; copy it instead");
  std::vector<std::int64_t> strides;
  for (const Layout::Axis& axis : layout().axes) {
    for (const Layout::Digit& digit : axis.digits) strides.push_back(digit.stride * byte_size(element_type().scalar));
  }
  return strides;
}

}  // namespace raddle
