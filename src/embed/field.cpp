#include "raddle/embed/field.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "raddle/driver/program.h"

namespace raddle::embed {
namespace {

int along(const std::vector<std::int64_t>& sizes, int axis) {
  if (axis < 0 || axis >= std::ssize(sizes)) {
    lang::fail(ErrorKind::index, fmt::format("axis {} is out of range for a field of rank {}", axis, sizes.size()));
  }
  if (!std::in_range<int>(sizes[axis])) {
    lang::fail(ErrorKind::index, fmt::format("{} does not fit in an int; ask the field's view()", sizes[axis]));
  }
  return static_cast<int>(sizes[axis]);
}

}  // namespace

UntypedField::UntypedField(View view, const ValueType& element, int rank, std::optional<lang::ArrayRef> parameter)
    : view_(std::move(view)), parameter_(std::move(parameter)) {
  if (view_.element_type() == element && view_.rank() == rank) return;
  lang::fail(ErrorKind::argument, fmt::format("expected cells of {} in rank {}, not of {} in rank {}",
                                              to_string(element), rank, to_string(view_.element_type()), view_.rank()));
}

int UntypedField::extent(int axis) const { return along(view_.extents(), axis); }

int UntypedField::origin(int axis) const { return along(view_.origins(), axis); }

lang::ArrayRef UntypedField::cells() const { return parameter_ ? *parameter_ : Trace::current().capture(view_); }

const View& UntypedField::on_host() const {
  if (Trace::is_active()) {
    lang::fail(ErrorKind::syntax, "in a kernel this would happen once, while tracing; use a subscript");
  }
  return view_;
}

void UntypedField::check_count(std::size_t count) const {
  if (std::cmp_equal(count, size())) return;
  lang::fail(ErrorKind::argument, fmt::format("the field has {} cells, not {}", size(), count));
}

View UntypedField::derivative_of(Derivative kind) const {
  if (parameter_) lang::fail(ErrorKind::syntax, "a field parameter's derivative must be a parameter of its own");
  return derivative(view_, kind);
}

View allocate(const Device& device, const ValueType& element, std::span<const std::int64_t> extents,
              std::span<const std::int64_t> origins, StructLayout layout) {
  if (layout == StructLayout::array_of_structs) return View::allocate(device, element, extents, origins);
  std::vector<int> axes(extents.size());
  std::iota(axes.begin(), axes.end(), 0);
  LayoutTree tree;
  for (int component = 0; component < element.shape.size(); ++component) {
    tree.place(tree.dense(LayoutTree::root, axes, extents), {element.scalar}, origins);
  }
  const std::vector<View> components = LayoutTree::allocate_together(device, std::array{&std::as_const(tree)});
  return *View::join(components, element.shape);  // NOLINT(bugprone-unchecked-optional-access): they are even.
}

std::vector<View> interleave(const Device& device, std::span<const ValueType> elements,
                             std::span<const std::span<const std::int64_t>> levels,
                             std::span<const std::int64_t> origins) {
  std::vector<int> axes(origins.size());
  std::iota(axes.begin(), axes.end(), 0);
  LayoutTree tree;
  LayoutTree::Level level = LayoutTree::root;
  for (const std::span<const std::int64_t> extents : levels) level = tree.dense(level, axes, extents);
  for (const ValueType& element : elements) tree.place(level, element, origins);
  return tree.allocate(device);
}

}  // namespace raddle::embed
