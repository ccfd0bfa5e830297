// Conditions are tried on the threads of the first two blocks. One that parts both is taken to part them all.
#include <algorithm>
#include <array>

#include "passes/blocks/block_ops.h"
#include "passes/blocks/blocks.h"
#include "passes/blocks/thread_values.h"

namespace raddle::passes {
namespace {

using namespace ir;
using Column = ThreadValues::Column;

template <Scope scope>
bool is_together(const Op& op) {
  return op.code == Opcode::together && op.immediate == static_cast<int>(scope);
}

/// Ops that all the threads of a group must reach.
struct Rule {
  bool (*applies)(const Op&);
  Scope scope;
  const char* complaint;
};

constexpr std::array rules{
    Rule{[](const Op& op) { return is_barrier(op) && op.immediate == 0; }, Scope::block,
         "only some threads of a block reach this barrier; move it out of the branch or loop that parts them"},
    Rule{is_together<Scope::block>, Scope::block,
         "every thread of a block must make this copy, with the same arguments; or else say that a subgroup or one "
         "thread makes it"},
    Rule{is_together<Scope::subgroup>, Scope::subgroup,
         "every thread of a subgroup must make this call, with the same arguments"},
};

class Checker {
 public:
  Checker(const Function& kernel, const Op& loop, const Rule& rule, const Holders& holds_barrier, int subgroup_size)
      : kernel_(kernel),
        rule_(rule),
        holds_barrier_(holds_barrier),
        block_size_(LoopHints::unpack(loop.immediate).block_size),
        group_size_(rule.scope == Scope::block ? block_size_ : subgroup_size),
        threads_(count_threads(loop)),
        values_(kernel, threads_) {
    define_positions(loop);
  }

  void visit(RegionId region, const Op* owner) {
    for (const OpId id : kernel_[region].ops) {
      const Op& op = kernel_[id];
      if (op.code == Opcode::exit && parts(values_[kernel_.operand(op, 0)])) reject(*owner);
      const auto differs = [&](Value operand) { return parts(values_[operand]); };
      if (rule_.applies(op) && std::ranges::any_of(kernel_.operands(op), differs)) reject_at(op.location);
      if (!op.regions[0] || !holds_barrier_(op)) continue;
      if (op.code == Opcode::if_ && parts(values_[kernel_.operand(op, 0)])) reject(op);
      if (op.code == Opcode::for_ && parts(turns(op))) reject(op);
      for (const RegionId inner : op.owned_regions()) {
        if (holds_barrier_(inner)) visit(inner, &op);
      }
    }
  }

 private:
  [[nodiscard]] std::optional<std::int64_t> extent(const Op& loop, std::size_t axis) const {
    const std::optional<Bits> begin = kernel_.constant(kernel_.operand(loop, 2 * axis));
    const std::optional<Bits> end = kernel_.constant(kernel_.operand(loop, (2 * axis) + 1));
    return begin && end ? std::optional(std::max<std::int64_t>(static_cast<std::int64_t>(*end - *begin), 0))
                        : std::nullopt;
  }

  [[nodiscard]] std::int64_t count_threads(const Op& loop) const {
    const std::int64_t most = 2 * block_size_;
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < loop.operand_count / 2; ++axis) {
      count = std::min(count * std::min(extent(loop, axis).value_or(most), most), most);
    }
    // A short second block may be too short to part.
    return count < most ? std::min(count, block_size_) : count;
  }

  template <class Of>
  [[nodiscard]] Column column(const Of& of) const {
    Column all(threads_);
    for (std::int64_t thread = 0; thread < threads_; ++thread) all[thread] = of(thread);
    return all;
  }

  void define_positions(const Op& loop) {
    kernel_.walk(loop.regions[0], [&](const Op& op) {
      if (op.code != Opcode::thread_index) return;
      values_.define(op.result(), column([&](std::int64_t thread) { return thread % block_size_; }));
    });
    const Values& indices = kernel_[loop.regions[0]].arguments;
    std::int64_t period = 1;
    for (std::size_t axis = indices.size(); axis-- > 0;) {
      const std::optional<Bits> begin = kernel_.constant(kernel_.operand(loop, 2 * axis));
      const std::optional<std::int64_t> length = axis > 0 ? extent(loop, axis) : threads_;
      if (!begin || length.value_or(0) == 0) return;
      values_.define(indices[axis], column([&](std::int64_t thread) { return *begin + (thread / period % *length); }));
      period = std::min(period * std::min(*length, threads_), threads_);
    }
  }

  std::optional<Column> turns(const Op& loop) {
    const std::optional<Column>& begin = values_[kernel_.operand(loop, 0)];
    const std::optional<Column>& end = values_[kernel_.operand(loop, 1)];
    if (!begin || !end) return std::nullopt;
    return column(
        [&](std::int64_t t) { return std::max<std::int64_t>(static_cast<std::int64_t>((*end)[t] - (*begin)[t]), 0); });
  }

  [[nodiscard]] bool parts(const std::optional<Column>& values) const {
    if (!values || values->empty()) return false;
    for (std::int64_t first = 0; first < threads_; first += block_size_) {
      bool is_parted = false;
      for (std::int64_t thread = 1; thread < std::min(block_size_, threads_); ++thread) {
        is_parted |= thread % group_size_ != 0 && (*values)[first + thread] != (*values)[first + thread - 1];
      }
      if (!is_parted) return false;
    }
    return true;
  }

  [[noreturn]] void reject(const Op& holder) const {
    LocationId barrier;
    for (const RegionId region : holder.owned_regions()) {
      kernel_.walk(region, [&](const Op& op) { barrier = !barrier && rule_.applies(op) ? op.location : barrier; });
    }
    reject_at(barrier);
  }

  [[noreturn]] void reject_at(LocationId location) const {
    throw Error(ErrorKind::syntax, rule_.complaint, kernel_.locations->chain(location));
  }

  const Function& kernel_;
  const Rule& rule_;
  const Holders& holds_barrier_;
  std::int64_t block_size_;
  std::int64_t group_size_;
  std::int64_t threads_;
  ThreadValues values_;
};

}  // namespace

void check_barriers(const Function& kernel, int subgroup_size) {
  for (const Rule& rule : rules) {
    const Holders holders(kernel, rule.applies);
    for (const OpId id : kernel[Function::body].ops) {
      const Op& op = kernel[id];
      if (op.code != Opcode::parallel || !holders(op)) continue;
      Checker(kernel, op, rule, holders, subgroup_size).visit(op.regions[0], &op);
    }
  }
}

}  // namespace raddle::passes
