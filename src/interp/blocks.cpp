// The threads of a block go together only through the control flow that holds collective ops. Between those each runs
// alone, as far as it can, and the last goes first, so that a missing barrier shows.
#include <algorithm>
#include <ranges>

#include "interp/thread.h"
#include "passes/blocks/block_ops.h"
#include "raddle/core/capabilities.h"

namespace raddle::interp {
namespace {

using ir::Op;
using Threads = std::vector<int>;

bool is_collective(const Op& op) {
  return passes::is_barrier(op) || passes::has_members(op) || op.code == Opcode::global_thread ||
         (op.code >= Opcode::thread_index && op.code <= Opcode::live_threads);
}

class Block {
 public:
  Block(const ir::Function& function, const Op& loop, const Thread& parent)
      : function_(function),
        loop_(loop),
        holds_collective_(function, is_collective),
        size_(ir::LoopHints::unpack(loop.immediate).block_size),
        threads_(size_, parent) {
    for (Thread& thread : threads_) thread.storage.own_locals();
    for (std::uint32_t bound = 0; bound < loop.operand_count; bound += 2) {
      const std::int64_t begin = threads_[0].integer(loop, bound);
      extents_.push_back(std::max(threads_[0].integer(loop, bound + 1), begin) - begin);
      count_ *= extents_.back();
    }
  }

  void run_all() {
    for (number_ = 0; number_ * size_ < count_; ++number_) {
      threads_[0].storage.spoil_shared();
      Threads live(live_count());
      for (int index = 0; index < std::ssize(live); ++index) start(live[index] = index);
      run(loop_.regions[0], live, nullptr);
    }
  }

 private:
  [[nodiscard]] std::int64_t live_count() const { return std::min(count_ - (number_ * size_), size_); }

  void start(int index) {
    Thread& thread = threads_[index];
    std::int64_t rest = (number_ * size_) + index;
    for (auto axis = static_cast<std::uint32_t>(extents_.size()); axis-- > 0; rest /= extents_[axis]) {
      thread.lanes(function_[loop_.regions[0]].arguments[axis])[0] =
          thread.integer(loop_, 2 * axis) + (rest % extents_[axis]);
    }
  }

  /// Drops from `active` the threads that leave the loop that owns the region.
  void run(ir::RegionId region, Threads& active, const Op* owner) {
    const auto is_alone = [&](ir::OpId id) {
      return function_[id].code != Opcode::exit && !holds_collective_(function_[id]);
    };
    for (std::span<const ir::OpId> rest = function_[region].ops; !rest.empty() && !active.empty();
         rest = rest.subspan(1)) {
      const std::span<const ir::OpId> alone(rest.begin(), std::ranges::find_if_not(rest, is_alone));
      for (const int index : std::views::reverse(active)) {
        for (const ir::OpId id : alone) threads_[index].execute(function_[id]);
      }
      rest = rest.subspan(alone.size());
      if (rest.empty()) return;
      const Op& op = function_[rest.front()];
      if (op.code == Opcode::exit) {
        leave(active, *owner, function_.operands(op).subspan(1),
              [&](Thread& thread) { return thread.integer(op, 0) != 0; });
      } else if (op.code == Opcode::if_) {
        run_if(op, active);
      } else if (op.is_loop()) {
        run_loop(op, active);
      } else if (op.result_count > 0) {
        for (const int index : active) threads_[index].lanes(op.result())[0] = answer(op, index, active);
      }
    }
  }

  template <class Leaves>
  void leave(Threads& active, const Op& loop, std::span<const ir::Value> results, const Leaves& leaves) {
    std::erase_if(active, [&](int index) {
      if (!leaves(threads_[index])) return false;
      threads_[index].assign(loop.results(), results);
      return true;
    });
  }

  void run_if(const Op& op, const Threads& active) {
    std::array<Threads, 2> sides;
    for (const int index : active) sides[threads_[index].integer(op, 0) != 0 ? 0 : 1].push_back(index);
    for (std::size_t side = 0; side < 2; ++side) {
      run(op.regions[side], sides[side], &op);
      for (const int index : sides[side]) threads_[index].assign(op.results(), function_[op.regions[side]].yields);
    }
  }

  void run_loop(const Op& op, Threads active) {
    const ir::Region& body = function_[op.regions[0]];
    const bool is_counted = op.code == Opcode::for_;
    for (const int index : active) {
      threads_[index].assign(function_.carried(op), function_.operands(op).last(op.result_count));
      if (is_counted) threads_[index].lanes(body.arguments[0])[0] = threads_[index].integer(op, 0);
    }
    while (!active.empty()) {
      leave(active, op, function_.carried(op), [&](Thread& thread) {
        return is_counted && static_cast<std::int64_t>(thread.lanes(body.arguments[0])[0]) >= thread.integer(op, 1);
      });
      run(op.regions[0], active, &op);
      for (const int index : active) {
        threads_[index].assign(function_.carried(op), body.yields);
        if (is_counted) ++threads_[index].lanes(body.arguments[0])[0];
      }
    }
  }

  Bits answer(const Op& op, int index, const Threads& active) {
    const int lanes = Capabilities().subgroup_size;
    const int first = index / lanes * lanes;
    switch (op.code) {
      case Opcode::thread_index:
        return index;
      case Opcode::block_index:
        return number_;
      case Opcode::block_count:
        return (count_ + size_ - 1) / size_;
      case Opcode::live_threads:
        return live_count();
      case Opcode::global_thread:
        return (number_ * size_) + index;
      case Opcode::subgroup_shuffle: {
        const auto from = static_cast<int>(first + threads_[index].integer(op, 1));
        if (std::ranges::binary_search(active, from)) return threads_[from].operand(op, 0)[0];
        return ir::evaluate_bit_cast(function_.type(op.result()).scalar, garbage);
      }
      default:
        Bits votes = 0;
        for (auto member = std::ranges::lower_bound(active, first); member != active.end() && *member < first + lanes;
             ++member) {
          votes |= threads_[*member].operand(op, 0)[0] << (*member - first);
        }
        return votes;
    }
  }

  const ir::Function& function_;
  const Op& loop_;
  passes::Holders holds_collective_;
  std::int64_t size_;
  std::vector<Thread> threads_;
  std::vector<std::int64_t> extents_;
  std::int64_t count_ = 1;  ///< Of iterations.
  std::int64_t number_ = 0;
};

}  // namespace

void run_blocks(const ir::Function& function, const Op& loop, const Thread& parent) {
  Block(function, loop, parent).run_all();
}

}  // namespace raddle::interp
