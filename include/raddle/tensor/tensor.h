// Lazy tensors. `functions.h` has what can be done with them.
#pragma once

#include <memory>
#include <optional>
#include <source_location>
#include <variant>

#include "raddle/core/error.h"
#include "raddle/driver/view.h"
#include "raddle/tensor/types.h"

namespace raddle {
namespace tensor {

class Operand;
struct Subscript;
struct Move;
struct Variable;

/// An array whose elements are computed when they are needed. Copies and views of it name the same elements.
class Tensor {
 public:
  /// Shares the cells of a field or an array. The axes of a vector or matrix come last.
  explicit Tensor(const View& cells);
  /// Copies packed row-major elements from the host.
  Tensor(const Device& device, Type type, Sizes shape, const void* elements);
  template <class T>
  Tensor(const Device& device, const Sizes& shape, const std::vector<T>& elements)
      : Tensor(device, type_of<T>(), holding(shape, elements.size()), elements.data()) {}

  [[nodiscard]] const Device& device() const;
  [[nodiscard]] Type type() const;
  [[nodiscard]] const Sizes& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape_.size()); }
  [[nodiscard]] std::int64_t size() const;

  /// As in NumPy: a view, unless a subscript is a tensor.
  [[nodiscard]] Tensor operator[](const std::vector<Subscript>& subscripts) const;
  [[nodiscard]] Tensor operator[](std::int64_t index) const;
  /// Broadcasts the value and converts it. It may overlap the tensor.
  void assign(const Operand& value) const;
  void assign(const std::vector<Subscript>& subscripts, const Operand& value) const;

  /// Whether the elements that it views have been computed.
  [[nodiscard]] bool is_realised() const;
  /// To packed row-major host memory.
  void copy_to(void* host) const;
  /// The only element.
  [[nodiscard]] Number item() const;
  /// The elements, converted.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> elements(size());
    copy_to(elements.data(), type_of<T>());
    return elements;
  }

  /// Its memory, for a kernel. If strides cannot describe the tensor, this is a read-only copy.
  [[nodiscard]] View view() const;
  /// The same, for another library, whose writes cannot be seen coming: pending tensors that read it are realised now.
  [[nodiscard]] View lend() const;

 private:
  friend struct Graph;

  Tensor(std::shared_ptr<Variable> variable, std::shared_ptr<const Move> move, Sizes shape);
  /// The shape, if it has that many elements.
  static Sizes holding(Sizes shape, std::size_t count);
  void copy_to(void* host, Type type) const;

  std::shared_ptr<Variable> variable_;
  std::shared_ptr<const Move> move_;  ///< Null if the tensor has all of the variable's elements, in order.
  Sizes shape_;
};

/// A tensor or a number, for the length of a call.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(std::convertible_to<Number> auto number) : number_(number) {}

  /// Null for a number.
  [[nodiscard]] const Tensor* tensor() const { return tensor_; }
  [[nodiscard]] const Number& number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Number number_ = 0;
};

/// A tensor, and the user's line that passed it. An index is checked long after that line has run.
struct Located {
  Located(Tensor tensor, SourceLocation where) : tensor(std::move(tensor)), where(std::move(where)) {}
  Located(Tensor tensor, const std::source_location& where = std::source_location::current())
      : Located(std::move(tensor), SourceLocation{where.file_name(), static_cast<int>(where.line())}) {}

  Tensor tensor;
  SourceLocation where;
};

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

struct Subscript : std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Located> {
  using variant::variant;
  Subscript(Tensor indices, const std::source_location& where = std::source_location::current())
      : variant(Located(std::move(indices), where)) {}
};

/// Computes the tensors together, so that they share work. It does not wait for a GPU.
void realise(const std::vector<Tensor>& tensors);

/// What a device's tensors have cost so far.
struct Statistics {
  std::int64_t launches = 0;
  std::int64_t schedules = 0;    ///< Graphs that were new, and had to be planned and traced.
  std::int64_t allocations = 0;  ///< Buffers that were not reused.
  std::int64_t spare_bytes = 0;  ///< Now kept for reuse.
};
Statistics statistics(const Device& device);
/// Frees the buffers that are kept for reuse.
void release_memory(const Device& device);

}  // namespace tensor

using tensor::Tensor;

}  // namespace raddle
