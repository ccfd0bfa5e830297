#include "driver/transfer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "driver/route.h"
#include "ir/builder.h"

namespace raddle::driver {
namespace {

using runtime::Address;
using runtime::address_of;
using runtime::host_pointer;

/// A nest of loops that copies scalars.
struct Copy {
  struct Loop {
    std::int64_t extent;
    std::int64_t to_stride;
    std::int64_t from_stride;
  };

  Address to;
  Address from;
  Scalar scalar;
  std::vector<Loop> loops;  ///< Outermost first; at least one.

  [[nodiscard]] Copy reversed() const {
    Copy back{from, to, scalar, loops};
    for (Loop& loop : back.loops) std::swap(loop.to_stride, loop.from_stride);
    return back;
  }
};

/// How the other side of a copy is laid out.
enum class Source : std::uint8_t { packed, one_cell, same_as_view };

Copy copy_into(const View::State& view, Address from, Source source) {
  Copy copy{view.address, from, integer_type(8 * byte_size(view.element.scalar), false), {}};
  std::int64_t packed = 1;
  for (int axis = static_cast<int>(view.layout.axes.size()) - 1; axis >= 0; --axis) {
    if (source == Source::one_cell && axis < view.rank()) packed = 0;
    const std::vector<Layout::Digit>& digits = view.layout.axes[axis].digits;
    for (std::size_t digit = digits.size(); digit-- > 0;) {
      const auto [extent, stride] = digits[digit];
      if (extent == 1) continue;
      const Copy::Loop outer{extent, stride, source == Source::same_as_view ? stride : packed};
      packed *= extent;
      Copy::Loop* inner = copy.loops.empty() ? nullptr : &copy.loops.back();
      if (inner != nullptr && outer.to_stride == inner->extent * inner->to_stride &&
          outer.from_stride == inner->extent * inner->from_stride) {
        inner->extent *= extent;
      } else {
        copy.loops.push_back(outer);
      }
    }
  }
  if (copy.loops.empty()) copy.loops.push_back({1, 1, 1});
  std::ranges::reverse(copy.loops);
  return copy;
}

template <std::int64_t size>
void copy_row(std::byte* to, const std::byte* from, Copy::Loop loop) {
  constexpr std::int64_t worth_a_call = 16;
  if (loop.to_stride == 1 && loop.from_stride == 1 && loop.extent >= worth_a_call) {
    std::memcpy(to, from, loop.extent * size);
    return;
  }
  for (std::int64_t i = 0; i < loop.extent; ++i) {
    std::memcpy(to + (i * loop.to_stride * size), from + (i * loop.from_stride * size), size);
  }
}

template <std::int64_t size>
void copy_nest(std::byte* to, const std::byte* from, std::span<const Copy::Loop> loops) {
  const Copy::Loop loop = loops.front();
  if (loops.size() == 1) return copy_row<size>(to, from, loop);
  for (std::int64_t i = 0; i < loop.extent; ++i) {
    std::byte* to_row = to + (i * loop.to_stride * size);
    const std::byte* from_row = from + (i * loop.from_stride * size);
    if (loops.size() == 2) {
      copy_row<size>(to_row, from_row, loops[1]);
    } else {
      copy_nest<size>(to_row, from_row, loops.subspan(1));
    }
  }
}

void run_on_host(const Copy& copy) {
  const int size = byte_size(copy.scalar);
  const auto run = size == 1 ? copy_nest<1> : size == 2 ? copy_nest<2> : size == 4 ? copy_nest<4> : copy_nest<8>;
  run(host_pointer(copy.to), host_pointer(copy.from), copy.loops);
}

/// Copies one array of dynamic layout to another.
ir::Function copy_kernel(Scalar scalar, std::size_t rank) {
  ir::Function kernel{.name = "copy"};
  ir::Builder builder(kernel);
  const auto add_array = [&](std::uint32_t alias_group) {
    const std::uint32_t slot = kernel.slot_count;
    kernel.slot_count += 1 + (2 * rank);
    return builder.add_memory({.space = ir::Space::argument,
                               .scalar = scalar,
                               .layout = {std::vector<Layout::Axis>(rank, {.digits = {{dynamic, dynamic}}})},
                               .slot = slot,
                               .alias_group = alias_group});
  };
  const ir::MemoryId to = add_array(0);
  const ir::MemoryId from = add_array(1);
  ir::Values bounds;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    bounds.push_back(builder.integer(Scalar::i64, 0));
    bounds.push_back(builder.param(Scalar::i64, kernel[to].extent_slot(axis)));
  }
  builder.parallel(bounds, {}, [&](const ir::Values& cell) { builder.store(to, cell, builder.load(from, cell)); });
  return kernel;
}

/// The caller holds `transfer_mutex`, as a `Scratch` does.
runtime::Command command_for(Device::State& device, const Copy& copy) {
  Device::State::Code& code = device.copiers[{copy.scalar, copy.loops.size()}];
  if (!code) code = device.code_for(copy_kernel(copy.scalar, copy.loops.size()));
  std::vector<Bits> slots;
  for (const Copy& side : {copy, copy.reversed()}) {
    slots.push_back(side.to);
    for (const Copy::Loop& loop : side.loops) {
      slots.insert(slots.end(), {static_cast<Bits>(loop.extent), static_cast<Bits>(loop.to_stride)});
    }
  }
  slots.emplace_back();  // For the frame.
  return {code, std::move(slots)};
}

void run_on_device(Device::State& device, const Copy& copy, runtime::Stream* stream = nullptr) {
  runtime::Command command = command_for(device, copy);
  stream != nullptr ? stream->launch(*command.code, command.slots) : command.code->launch(command.slots);
}

struct HostCopy final : runtime::Executable {
  explicit HostCopy(Copy copy) : copy(std::move(copy)) {}
  void launch(std::span<Bits> /*slots*/) const override { run_on_host(copy); }
  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override {
    return {runtime::seconds_taken([&] { launch(slots); })};
  }

  Copy copy;
};

void record_copy(Recording::State& recording, const Copy& copy) {
  Device::State& device = recording.device.state();
  if (device.backend->shares_host_memory()) return recording.add({std::make_shared<HostCopy>(copy)});
  const std::scoped_lock lock(device.transfer_mutex);
  recording.add(command_for(device, copy));
}

/// Memory that lasts as long as the recording, in place of a `Scratch`.
Address allocate_in(Recording::State& recording, std::size_t bytes) {
  return (*recording.buffers.insert(recording.device.state().backend->allocate(bytes, 0)).first)->address();
}

std::size_t cell_bytes(const View::State& view) {
  return static_cast<std::size_t>(view.element.shape.size()) * byte_size(view.element.scalar);
}

std::size_t packed_bytes(const View::State& view) {
  std::size_t bytes = byte_size(view.element.scalar);
  for (const Layout::Axis& axis : view.layout.axes) bytes *= axis.extent();
  return bytes;
}

Device::State& device_of(const View::State& view) {
  return view.device->state();  // NOLINT(bugprone-unchecked-optional-access): callers rule out borrowed views.
}

Route route_of(const View::State& view) { return view.is_borrowed() ? Route{} : Route::of(device_of(view)); }

void before_write(const View::State& view) {
  if (!view.is_borrowed()) device_of(view).before_write(&view);
}

/// Brings the source to the device packed, and spreads it out there.
void write(const View::State& view, const void* host, std::size_t bytes, Source source) {
  if (view.is_on_host()) return run_on_host(copy_into(view, address_of(host), source));
  Device::State& device = device_of(view);
  const Scratch scratch(device, bytes);
  device.backend->upload(scratch.address(), host, bytes);
  run_on_device(device, copy_into(view, scratch.address(), source));
}

/// The 32 bits that cell after cell repeats, if there are such.
std::optional<std::uint32_t> repeated_word(std::span<const std::byte> cell) {
  std::array<std::byte, 4> word{};
  for (std::size_t i = 0; i < word.size() * cell.size(); ++i) {
    if (i < word.size()) word[i] = cell[i % cell.size()];
    if (word[i % word.size()] != cell[i % cell.size()]) return std::nullopt;
  }
  return std::bit_cast<std::uint32_t>(word);
}

}  // namespace

Scratch::Scratch(Device::State& device, std::size_t bytes) : device_(device), lock_(device.transfer_mutex) {
  if (device.scratch && device.scratch->size() >= bytes) return;
  device.scratch.reset();
  device.scratch = device.backend->allocate(runtime::round_up(bytes + 1, std::size_t{1} << 20), 0);
}

Scratch::~Scratch() {
  constexpr std::size_t worth_keeping = std::size_t{256} << 20;
  if (device_.scratch->size() > worth_keeping) device_.scratch.reset();
}

void download(const View::State& view, void* host) {
  const std::size_t bytes = packed_bytes(view);
  if (bytes == 0) return;
  if (view.is_on_host()) return run_on_host(copy_into(view, address_of(host), Source::packed).reversed());
  Device::State& device = device_of(view);
  if (view.contiguous) return device.backend->download(host, view.address, bytes);
  const Scratch scratch(device, bytes);
  run_on_device(device, copy_into(view, scratch.address(), Source::packed).reversed());
  device.backend->download(host, scratch.address(), bytes);
}

void upload(const View::State& view, const void* host) {
  const std::size_t bytes = packed_bytes(view);
  if (bytes == 0) return;
  before_write(view);
  if (view.contiguous && !view.is_borrowed()) return device_of(view).backend->upload(view.address, host, bytes);
  write(view, host, bytes, Source::packed);
}

void fill(const View::State& view, const void* cell) {
  const std::size_t bytes = packed_bytes(view);
  if (bytes == 0) return;
  before_write(view);
  const auto [recording, stream] = route_of(view);
  if (recording != nullptr) recording->buffers.insert(view.buffer);
  if (bytes == cell_bytes(view) && recording == nullptr && stream == nullptr) return upload(view, cell);
  const std::optional<std::uint32_t> word = repeated_word({static_cast<const std::byte*>(cell), cell_bytes(view)});
  if (word && view.contiguous && !view.is_borrowed() && (view.address | bytes) % sizeof *word == 0) {
    const runtime::Fill words{view.address, *word, bytes / sizeof *word};
    if (recording != nullptr) return recording->add({.fill = words});
    return stream != nullptr ? stream->fill(words) : device_of(view).backend->fill(words.to, words.word, words.words);
  }
  if (recording == nullptr) return write(view, cell, cell_bytes(view), Source::one_cell);
  const Address kept = allocate_in(*recording, cell_bytes(view));
  device_of(view).backend->upload(kept, cell, cell_bytes(view));
  record_copy(*recording, copy_into(view, kept, Source::one_cell));
}

void assign(const View::State& to, const View::State& from) {
  const std::size_t bytes = packed_bytes(to);
  if (bytes == 0) return;
  before_write(to);
  const bool is_direct = (to.contiguous || from.contiguous) && !may_overlap(to, from);
  const auto copy = [&](Address spare, const auto& run) {
    const Address packed = !is_direct ? spare : from.contiguous ? from.address : to.address;
    if (!is_direct || !from.contiguous) run(copy_into(from, packed, Source::packed).reversed());
    if (!is_direct || from.contiguous) run(copy_into(to, packed, Source::packed));
  };
  const Route route = route_of(to);
  if (route.recording != nullptr) {
    route.recording->buffers.insert({to.buffer, from.buffer});
    return copy(is_direct ? 0 : allocate_in(*route.recording, bytes),
                [&](const Copy& step) { record_copy(*route.recording, step); });
  }
  if (to.is_on_host()) {
    std::vector<std::byte> spare(is_direct ? 0 : bytes);
    return copy(address_of(spare.data()), run_on_host);
  }
  Device::State& device = device_of(to);
  // This needs no kernel, so nothing is compiled.
  if (is_direct && to.contiguous && from.contiguous && route.stream == nullptr) {
    return device.backend->copy(to.address, from.address, bytes);
  }
  const Scratch spare(device, is_direct ? 0 : bytes);
  // There is one `Scratch`, so streams cannot use it side by side.
  copy(spare.address(), [&](const Copy& step) { run_on_device(device, step, is_direct ? route.stream : nullptr); });
}

void copy_through_host(const View& to, const View& from) {
  std::vector<std::byte> cells(from.cell_count() * cell_bytes(from.state()));
  from.copy_to(cells.data());
  to.copy_from(cells.data());
}

void copy_from_image(const View::State& view, const std::byte* image) {
  run_on_host(copy_into(view, address_of(image) + (view.address - view.low), Source::same_as_view));
}

}  // namespace raddle::driver
