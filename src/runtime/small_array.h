#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

namespace raddle::runtime {

/// Uninitialised scratch space that stays on the stack unless it is unusually large, so a launch allocates nothing.
template <class T, std::size_t inline_size>
class SmallArray {
 public:
  explicit SmallArray(std::size_t size)
      : heap_(size > inline_size ? new T[size] : nullptr), items_(heap_ ? heap_.get() : stack_.data(), size) {}
  SmallArray(const SmallArray&) = delete;
  SmallArray& operator=(const SmallArray&) = delete;

  [[nodiscard]] std::span<T> span() { return items_; }
  T& operator[](std::size_t index) { return items_[index]; }

 private:
  std::array<T, inline_size> stack_;
  std::unique_ptr<T[]> heap_;  // NOLINT(modernize-avoid-c-arrays)
  std::span<T> items_;
};

}  // namespace raddle::runtime
