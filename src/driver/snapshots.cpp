#include "driver/snapshots.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "driver/annex.h"
#include "driver/observer.h"
#include "driver/transfer.h"
#include "driver/virtual_views.h"
#include "runtime/interrupt.h"

namespace raddle::driver {
namespace {

constexpr std::int64_t alignment = 64;

std::int64_t aligned(std::int64_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }

}  // namespace

Arena::Chunk& Arena::chunk_for(std::int64_t bytes) {
  for (Chunk& chunk : chunks_) {
    if (chunk.whole.use_count() == 1) chunk.used = 0;
    if (chunk.used + bytes <= chunk.size) return chunk;
  }
  const auto out_of_memory = [&](const std::string& reason) {
    return Error(ErrorKind::device,
                 fmt::format("the tape is out of memory: it needs {} bytes to get this far, but {}; checkpointing "
                             "makes a tape much smaller",
                             bytes_ + bytes, reason));
  };
  if (limit_ > 0 && bytes_ + bytes > limit_) throw out_of_memory(fmt::format("its limit is {}", limit_));
  std::int64_t spare = aligned(std::max<std::int64_t>(bytes_ / 4, 16 << 10));
  if (limit_ > 0) spare = std::min(spare, (limit_ - bytes_) / alignment * alignment);
  // A whole number of pieces like this one, since more are likely to follow.
  const std::int64_t size = std::max<std::int64_t>(spare / bytes, 1) * bytes;
  try {
    const View whole = View::allocate(device_, {Scalar::f32}, std::array{size / byte_size(Scalar::f32)});
    if (is_in_forward_mode(device_)) add_derivative(whole, Derivative::dual);
    bytes_ += size;
    return chunks_.emplace_back(Chunk{std::make_shared<const View>(whole), size});
  } catch (const Error& error) {
    throw out_of_memory(fmt::format("the device has no more ({})", error.message()));
  }
}

View Arena::allocate(const ValueType& element, Layout layout, bool is_constant) {
  View::State piece = View::State::finish({.element = element, .layout = layout}).state();
  const std::int64_t bytes = aligned(std::max<std::int64_t>(static_cast<std::int64_t>(piece.high - piece.low), 1));
  Chunk& chunk = chunk_for(bytes);
  const View::State& whole = chunk.whole->state();
  return View::State::finish({.device = device_,
                              .buffer = {chunk.whole, whole.buffer.get()},
                              .address = whole.address + std::exchange(chunk.used, chunk.used + bytes) - piece.low,
                              .element = element,
                              .layout = std::move(layout),
                              .annex = is_constant ? std::make_shared<Annex>(Annex{.margin = 0}) : whole.annex});
}

View Arena::copy(const View& view, bool keeps_layout) {
  Layout layout = view.layout();
  if (!keeps_layout) {
    std::int64_t stride = 1;
    for (Layout::Axis& axis : std::views::reverse(layout.axes)) {
      for (Layout::Digit& digit : std::views::reverse(axis.digits))
        digit.stride = std::exchange(stride, stride * digit.extent);
    }
  }
  View copy = allocate(view.element_type(), std::move(layout), !has_derivative(view, Derivative::dual));
  copy_cells(copy, view);
  return copy;
}

void copy_cells(const View& to, const View& from) {
  to.device() == from.device() ? to.assign(from) : copy_through_host(to, from);
}

void Journal::save(const View& cells, Arena& arena) {
  const auto [first, last] = by_address_.equal_range(cells.state().address);
  const auto is_same = [&](const auto& entry) {
    const View::State& saved = snapshots_[entry.second].cells.state();
    return same_cells(saved, cells.state()) || share_tree(saved, cells.state());
  };
  if (std::any_of(first, last, is_same)) return;
  snapshots_.push_back(cells.is_sparse() ? Snapshot{cells, TreeSnapshot(cells, arena)}
                                         : Snapshot{cells, arena.copy(cells)});
  by_address_.emplace(cells.state().address, snapshots_.size() - 1);
}

void Journal::save_again(Journal& other, Arena& arena) const {
  for (const Snapshot& snapshot : snapshots_) other.save(snapshot.cells, arena);
}

void Journal::restore() const {
  const InterruptScope shield(runtime::never_interrupted);
  // Where two overlap, the earlier is the truth.
  for (const auto& [cells, copy] : std::views::reverse(snapshots_)) {
    cells.is_sparse() ? std::get<TreeSnapshot>(copy).restore() : copy_cells(cells, std::get<View>(copy));
  }
}

}  // namespace raddle::driver
