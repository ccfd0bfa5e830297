// Fields and arrays as the host sees them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "raddle/core/layout.h"
#include "raddle/core/types.h"
#include "raddle/driver/device.h"

namespace raddle {

/// Typed cells in a reference-counted buffer. Copies share the cells, and dropping the last view frees the buffer.
/// Host reads wait for earlier launches, and host writes are ordered after them.
class View {
 public:
  View() = default;

  /// Zeroed and row-major. `origins` shifts the index range of each axis.
  static View allocate(const Device& device, const ValueType& element, std::span<const std::int64_t> extents,
                       std::span<const std::int64_t> origins = {});
  /// Host memory that the caller keeps alive, for use as a launch's argument on any device: a GPU copies it in, and
  /// back if the kernel writes it. `extents` and `byte_strides` end with the element's own axes.
  static View borrow(void* data, const ValueType& element, std::span<const std::int64_t> extents,
                     std::span<const std::int64_t> byte_strides, bool writable);
  /// Memory of the device that Raddle does not own. It is never copied, and a launch does not wait for it. `owner` is
  /// released once the last view is dropped and the kernels launched by then have finished.
  static View wrap(const Device& device, void* data, const ValueType& element, std::span<const std::int64_t> extents,
                   std::span<const std::int64_t> byte_strides, bool writable = true,
                   std::shared_ptr<const void> owner = {});
  /// Scalar views as the components of one vector or matrix, in row-major order. They must have the same extents and
  /// origins. Gives nothing unless they are laid out alike, evenly spaced in one buffer.
  static std::optional<View> join(std::span<const View> components, const Shape& shape);

  explicit operator bool() const { return state_ != nullptr; }
  [[nodiscard]] const ValueType& element_type() const;
  /// Ends with a component axis if the element is a vector or matrix.
  [[nodiscard]] const Layout& layout() const;
  /// These leave out the component axis.
  [[nodiscard]] int rank() const;
  [[nodiscard]] std::vector<std::int64_t> extents() const;
  [[nodiscard]] std::vector<std::int64_t> origins() const;
  [[nodiscard]] std::int64_t cell_count() const;
  /// Empty for borrowed memory.
  [[nodiscard]] const std::optional<Device>& device() const;
  [[nodiscard]] bool is_writable() const;
  /// Whether it is sparse or quantised. It then has no address or slices, and a kernel can only capture it.
  [[nodiscard]] bool is_virtual() const;
  /// Whether it lies under a sparse level, and is not quantised. `copy_from` and `fill` set only active cells.
  [[nodiscard]] bool is_sparse() const;

  /// The address of the first cell, in the device's memory.
  [[nodiscard]] void* data() const;
  /// Whether a stride for each axis describes the layout. Blocks are what prevents that.
  [[nodiscard]] bool is_strided() const;
  /// Ends with the element's own axes. Throws unless the view is strided.
  [[nodiscard]] std::vector<std::int64_t> byte_strides() const;

  /// All cells to or from packed row-major host memory.
  void copy_to(void* host) const;
  void copy_from(const void* host) const;
  /// All cells from a view of the same element and extents, which may overlap. Another device's go through the host.
  void assign(const View& source) const;
  /// One cell, as packed components. Throws if the subscript is out of range.
  void read(std::span<const std::int64_t> subscript, void* cell) const;
  void write(std::span<const std::int64_t> subscript, const void* cell) const;
  void fill(const void* cell) const;
  /// One component of every cell, as a view of scalars.
  [[nodiscard]] View component(int number) const;
  /// `length` cells along the axis, `step` apart, from the index `start`. Every axis of the result starts at 0.
  [[nodiscard]] View slice(std::int64_t start, std::int64_t length, int axis = 0, std::int64_t step = 1) const;
  /// The cells with that index along the axis, which is dropped. Every other axis starts at 0.
  [[nodiscard]] View select(std::int64_t index, int axis = 0) const;

  struct State;
  explicit View(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  [[nodiscard]] const State& state() const;

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace raddle
