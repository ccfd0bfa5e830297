// Accesses to whole large vectors and matrices, as loops. rolled.h says how they are found.
#include <algorithm>

#include "lang/context.h"
#include "lang/rolled.h"
#include "raddle/lang/place.h"

namespace raddle::lang {
namespace {

/// Builds a loop that calls `access(number, subscript, value)` for each of the cell's `numbers`. Returns false, having
/// built nothing, if the values cannot be computed in such a loop.
bool build_loop(ir::MemoryId memory, const ir::Values& cell, const ir::Values& numbers, const ir::Values& values,
                const std::function<void(ir::Value, const ir::Values&, ir::Value)>& access) {
  const std::optional<Rolled> targets = Rolled::of(numbers);
  const std::optional<Rolled> sources = Rolled::of(values);
  if (!targets || !sources || !sources->survives_stores(memory, cell, numbers)) return false;
  ir::Builder& out = Context::current().builder;
  out.for_(out.integer(Scalar::i32, 0), out.integer(Scalar::i32, std::ssize(numbers)), [&](ir::Value number) {
    ir::Values subscript = cell;
    subscript.push_back(targets->at(number));
    access(number, subscript, sources->at(number));
  });
  return true;
}

}  // namespace

bool Place::is_large() const { return numbers_.shape().size() > Rolled::most_unrolled; }

std::vector<bool> Place::store_by_loop(const Expr& value) const {
  check_scope();
  ir::Builder& out = Context::current().builder;
  const ir::Values& components = value.components();
  const auto store_all = [&](const ir::Values& values) {
    return build_loop(
        memory_, cell_.components(), numbers_.components(), values,
        [&](ir::Value /*number*/, const ir::Values& at, ir::Value next) { out.store(memory_, at, next); });
  };
  if (in_range_) {
    if_in_range(value, [&](const Place& cell, const Expr& operand) {
      cell.store(operand);
      return integer(scalar_, 0);
    });
  }
  std::vector<bool> is_stored(components.size(), in_range_ || store_all(components));
  if (is_stored.front()) return is_stored;

  // Most may be zero, as in an identity matrix. No other thread may see the zeros that are then overwritten.
  const ir::Value zero = out.constant(scalar_, 0);
  if (is_private() && 2 * std::ranges::count(components, zero) > std::ssize(components) &&
      store_all(ir::Values(components.size(), zero))) {
    for (std::size_t k = 0; k < components.size(); ++k) is_stored[k] = components[k] == zero;
  }
  return is_stored;
}

std::optional<Expr> Place::update_by_loop(Opcode combiner, const Expr& operand) const {
  check_scope();
  if (in_range_) {
    return if_in_range(operand, [&](const Place& cell, const Expr& copy) { return cell.update(combiner, {&copy, 1}); });
  }
  if (is_private() && ir::is_combiner(combiner)) {
    Expr old = load();
    store(apply(combiner, {old, operand}));
    return old;
  }
  ir::Builder& out = Context::current().builder;
  const Place old = declare(coerce(integer(scalar_, 0), type()));
  const auto update_one = [&](ir::Value number, const ir::Values& at, ir::Value next) {
    out.store(old.memory_, {&number, 1}, out.atomic(combiner, memory_, at, next));
  };
  if (!build_loop(memory_, cell_.components(), numbers_.components(), operand.components(), update_one)) {
    return std::nullopt;
  }
  return old.load();
}

Expr Place::if_in_range(const Expr& operand, const std::function<Expr(const Place&, const Expr&)>& access) const {
  check_scope();
  Place unchecked = *this;
  unchecked.in_range_ = {};
  // Values that enter or leave a branch do so one by one, so these pass through locals.
  const Place copy = declare(operand);
  const Place result = declare(coerce(integer(scalar_, 0), type()));
  Context::current().builder.if_(in_range_, [&] { result.store(access(unchecked, copy.load())); });
  return result.load();
}

}  // namespace raddle::lang
