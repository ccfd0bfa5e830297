// Kernels over cells whose types are known only at run time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "driver/reject.h"
#include "raddle/driver/program.h"
#include "raddle/embed/control.h"
#include "raddle/embed/maths.h"
#include "raddle/embed/variable.h"

namespace raddle::algorithms {

using Index = Value<std::int64_t>;

/// An array parameter, indexed from 0 whatever its origins.
class Cells {
 public:
  explicit Cells(lang::ArrayRef array) : array_(std::move(array)) {}

  lang::Place operator[](const Index& index) const { return at({embed::read(index)}); }
  [[nodiscard]] lang::Place at(std::vector<lang::Expr> indices) const;
  [[nodiscard]] Index size() const { return Index(array_.extent(0)); }
  /// The same, in the type of its indices.
  [[nodiscard]] lang::Expr extent(int axis = 0) const { return array_.extent(axis); }
  [[nodiscard]] const ValueType& element_type() const { return array_.element_type(); }
  [[nodiscard]] lang::Expr zero() const;
  /// A parallel loop over the indices of every cell.
  void for_each(const std::function<void(const std::vector<lang::Expr>& indices)>& body) const;

 private:
  lang::ArrayRef array_;
};

using Number = std::variant<std::int64_t, float, double>;

struct Parameters {
  std::vector<Cells> arrays;
  std::vector<lang::Expr> numbers;
  /// It starts at zero.
  std::function<lang::Place(const ValueType&)> add_result;
};

/// Launches `body` on the device of the first array, and gives the components of its results. The device keeps a trace
/// for each name and each set of types and layouts, so `body` may depend on nothing else.
std::vector<Bits> launch_for_bits(std::string_view name, const std::vector<View>& arrays,
                                  const std::vector<Number>& numbers,
                                  const std::function<void(const Parameters&)>& body);
/// The same, for a kernel with no result.
void launch(std::string_view name, const std::vector<View>& arrays, const std::vector<Number>& numbers,
            const std::function<void(const Parameters&)>& body);

using driver::reject;

/// `roles` names the two in the error.
void reject_overlap(const View& a, const View& b, std::string_view roles);
bool is_gpu(const Device& device);
/// Throws if the view is borrowed, or while a kernel is being traced.
const Device& device_of(const View& view);
/// Of a view that must have one axis. `role` names it in the error.
std::int64_t length_of(const View& view, std::string_view role);
/// Zeroed, with one axis.
View allocate(const Device& device, const ValueType& element, std::int64_t length);

}  // namespace raddle::algorithms
