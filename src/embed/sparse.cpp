#include "raddle/embed/sparse.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lang/context.h"
#include "lang/indices.h"

namespace raddle::embed {

std::vector<View> allocate_under(const Device& device, std::span<const levels::Description> levels,
                                 std::span<const ValueType> elements, std::span<const std::int64_t> origins) {
  using enum levels::Description::Kind;
  LayoutTree tree;
  LayoutTree::Level level = LayoutTree::root;
  for (const auto& [kind, extents, capacity, chunk] : levels) {
    std::vector<int> axes(extents.size());
    std::iota(axes.begin(), axes.end(), 0);
    const auto next_axis = static_cast<int>(tree.extents(level).size());
    level = kind == dense       ? tree.dense(level, axes, extents)
            : kind == bitmasked ? tree.bitmasked(level, axes, extents)
            : kind == pointer   ? tree.pointer(level, axes, extents, capacity)
            : kind == hash      ? tree.hash(level, axes, extents, capacity)
                                : tree.dynamic(level, next_axis, extents.at(0), chunk, capacity);
  }
  if (const std::size_t rank = tree.extents(level).size(); rank != origins.size()) {
    lang::fail(ErrorKind::argument, fmt::format("these levels have rank {}, not {}", rank, origins.size()));
  }
  for (const ValueType& element : elements) tree.place(level, element, origins);
  return tree.allocate(device);
}

SparseLevel with_rank(SparseLevel level, int rank) {
  if (std::ssize(level.extents()) == rank) return level;
  lang::fail(ErrorKind::argument, fmt::format("this level has rank {}, not {}", level.extents().size(), rank));
}

UntypedList::UntypedList(std::vector<View> fields, std::span<const lang::Expr> indices)
    : fields_(std::move(fields)), level_(fields_.front()) {
  std::vector<std::int64_t> origins = fields_.front().origins();
  origins.erase(origins.begin() + level_.list_axis());
  const ir::Values flat = lang::flatten_indices(indices, Scalar::i32);
  if (flat.size() != origins.size()) {
    lang::fail(ErrorKind::index,
               fmt::format("a list of this field takes {} indices, not {}", origins.size(), flat.size()));
  }
  const lang::Context& context = lang::Context::current();
  for (const ir::Value index : flat) {
    indices_.push_back(context.wrap(context.builder.apply(Opcode::sub, index, origins[indices_.size()])));
  }
}

lang::Expr UntypedList::append(std::span<const lang::Expr> values) const {
  const lang::Expr origin = lang::integer(Scalar::i32, fields_.front().origins()[level_.list_axis()]);
  return lang::apply(Opcode::add, {level_.append(indices_, fields_, values), origin});
}

}  // namespace raddle::embed
