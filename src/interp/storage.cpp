#include "interp/storage.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/queries.h"

namespace raddle::interp {
namespace {

constexpr auto garbage_byte = static_cast<std::byte>(garbage & 0xff);

bool is_unbounded(const Layout& layout) {
  return layout.axes.size() == 1 && layout.axes[0].digits == std::vector<Layout::Digit>{{dynamic, 1}};
}

Layout resolve(const ir::Memory& memory, std::span<const Bits> slots) {
  const auto fill = [&](std::int64_t& size, std::uint32_t slot) {
    if (size != dynamic) return;
    if (slot >= slots.size()) throw Error(ErrorKind::internal, "a dynamic layout lies past the last slot");
    size = static_cast<std::int64_t>(slots[slot]);
  };
  Layout layout = memory.layout;
  std::uint32_t number = 0;
  for (Layout::Axis& axis : layout.axes) {
    for (Layout::Digit& digit : axis.digits) {
      fill(digit.extent, memory.extent_slot(number));
      fill(digit.stride, memory.stride_slot(number));
      ++number;
    }
  }
  return layout;
}

}  // namespace

Storage::Storage(const ir::Function& function, std::span<const Bits> slots, bool frame_is_placed)
    : function_(function), bindings_(function.memories.size()) {
  const std::vector<bool> used = ir::used_memories(function);
  for (std::size_t index = 0; index < used.size(); ++index) {
    if (!used[index]) continue;
    const ir::Memory& memory = function.memories[index];
    Binding& binding = bindings_[index];
    binding.unbounded = is_unbounded(memory.layout);
    if (!binding.unbounded) binding.layout = resolve(memory, slots);
    if (memory.space == ir::Space::argument || (memory.space == ir::Space::frame && frame_is_placed)) {
      binding.base = std::bit_cast<std::byte*>(slots[memory.slot]) + memory.byte_offset;
    } else {
      allocate(index);
    }
  }
}

void Storage::allocate(std::size_t index) {
  Binding& binding = bindings_[index];
  const std::int64_t bytes = binding.layout.span() * byte_size(function_.memories[index].scalar);
  binding.owned = std::make_shared<std::vector<std::byte>>(bytes, garbage_byte);
  binding.base = binding.owned->data();
}

std::vector<std::span<std::byte>> Storage::owned(ir::Space space) const {
  std::vector<std::span<std::byte>> all;
  for (std::size_t index = 0; index < bindings_.size(); ++index) {
    if (bindings_[index].owned && function_.memories[index].space == space) all.emplace_back(*bindings_[index].owned);
  }
  return all;
}

void Storage::own_locals() {
  for (std::size_t index = 0; index < bindings_.size(); ++index) {
    if (bindings_[index].owned && function_.memories[index].space == ir::Space::local) allocate(index);
  }
}

void Storage::spoil_shared() {  // NOLINT(readability-make-member-function-const): it changes what we hold.
  for (const std::span<std::byte> bytes : owned(ir::Space::shared)) std::ranges::fill(bytes, garbage_byte);
}

Storage::Locals Storage::save_locals() const {
  Locals locals;
  for (const std::span<std::byte> bytes : owned(ir::Space::local))
    locals.insert(locals.end(), bytes.begin(), bytes.end());
  return locals;
}

void Storage::restore(const Locals& locals) {  // NOLINT(readability-make-member-function-const): likewise.
  for (auto next = locals.begin(); const std::span<std::byte> bytes : owned(ir::Space::local)) {
    std::copy_n(next, bytes.size(), bytes.begin());
    next += std::ssize(bytes);
  }
}

std::byte* Storage::address(const ir::Op& op, std::span<const std::int64_t> subscript) const {
  const Binding& binding = bindings_[op.memory.index];
  const int size = byte_size(function_[op.memory].scalar);
  if (binding.unbounded) return binding.base + (subscript[0] * size);
  for (std::size_t number = 0; number < subscript.size(); ++number) {
    const Layout::Axis& axis = binding.layout.axes[number];
    const std::int64_t end = axis.origin + axis.extent();
    if (subscript[number] >= axis.origin && subscript[number] < end) continue;
    throw Error(ErrorKind::index,
                fmt::format("index {} is outside [{}, {}) on axis {}", subscript[number], axis.origin, end, number),
                function_.locations->chain(op.location));
  }
  return binding.base + (binding.layout.offset(subscript) * size);
}

}  // namespace raddle::interp
