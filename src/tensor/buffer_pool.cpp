#include "tensor/buffer_pool.h"

#include <algorithm>

#include "raddle/core/error.h"

namespace raddle::tensor {
namespace {

/// Small buffers cost more than their elements.
constexpr std::int64_t overhead_bytes = 1024;
constexpr std::int64_t always_affordable_bytes = std::int64_t{64} << 20;

Type type_in(const View& cells) { return {cells.element_type().scalar, cells.element_type().shape.is_complex}; }
std::int64_t bytes_of(Type type, std::int64_t size) { return (size * type.bytes()) + overhead_bytes; }
std::int64_t key_of(Type type, std::int64_t size) {
  return (((size * scalar_count) + static_cast<int>(type.scalar)) * 2) + (type.is_complex ? 1 : 0);
}

}  // namespace

View BufferPool::take(Type type, std::int64_t size) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t bytes = bytes_of(type, size);
  View cells;
  if (const auto alike = spare_.find(key_of(type, size)); alike != spare_.end() && !alike->second.empty()) {
    cells = std::move(alike->second.back());
    alike->second.pop_back();
    spare_bytes_ -= bytes;
  } else {
    // Sizes that keep changing must not hoard more than the program has ever used at once.
    if (spare_bytes_ > std::max(peak_bytes_, always_affordable_bytes)) drop_spares();
    const auto allocate = [&] { return View::allocate(device_, type.value_type(), {&size, 1}); };
    try {
      cells = allocate();
    } catch (const Error&) {
      if (spare_bytes_ == 0) throw;
      drop_spares();
      cells = allocate();
    }
    ++allocations_;
  }
  busy_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, busy_bytes_);
  return cells;
}

void BufferPool::give(View cells) {
  const std::scoped_lock lock(mutex_);
  const Type type = type_in(cells);
  const std::int64_t size = cells.cell_count();
  busy_bytes_ -= bytes_of(type, size);
  spare_bytes_ += bytes_of(type, size);
  spare_[key_of(type, size)].push_back(std::move(cells));
}

void BufferPool::forget(const View& cells) {
  const std::scoped_lock lock(mutex_);
  busy_bytes_ -= bytes_of(type_in(cells), cells.cell_count());
}

void BufferPool::release() {
  const std::scoped_lock lock(mutex_);
  drop_spares();
}

void BufferPool::drop_spares() {
  spare_.clear();
  spare_bytes_ = 0;
}

std::int64_t BufferPool::spare_bytes() const {
  const std::scoped_lock lock(mutex_);
  return spare_bytes_;
}

}  // namespace raddle::tensor
