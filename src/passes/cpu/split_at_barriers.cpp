// The control flow that holds barriers, the spine, runs once for the block. Each run of ops between its ops becomes a
// loop over the threads. A value that crosses from one to another goes in the cheapest of three ways: if it is the same
// in every thread it is a value of the spine; if it is a little arithmetic on the thread's index it is computed again,
// which also keeps its stride in sight; and otherwise it has an array, with a cell for each thread.
#include <algorithm>
#include <unordered_set>

#include "ir/rewriter.h"
#include "passes/blocks/block_divergence.h"
#include "passes/cpu/blocks.h"
#include "passes/effects.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

constexpr int max_recomputed_depth = 12;

class Splitter : public Rewriter {
 public:
  Splitter(const Function& task, const Op& loop)
      : Rewriter(task),
        loop_(loop),
        thread_(task[loop.regions[0]].arguments.back()),
        threads_(LoopHints::unpack(loop.immediate).block_size),
        on_spine_(task, is_barrier),
        divergence_(block_divergence(task, loop)),
        uses_(count_uses(task)),
        homes_(task.values.size()) {
    homes_[thread_.index].kind = Home::recomputed;
    share_lasting_locals();
  }

  std::vector<RegionId> thread_loops;

 private:
  struct Home {
    enum Kind : std::uint8_t { spine, recomputed, threads };
    Kind kind = spine;
    int depth = 0;    ///< Of the chain that recomputes it.
    MemoryId memory;  ///< If it outlives its loop over the threads.
  };

  /// What the next loop over the threads is to do.
  struct Segment {
    std::vector<const Op*> ops;
    std::vector<std::pair<Value, MemoryId>> stores;
  };

  /// A local array that more than one segment may use gets a copy for each thread.
  void share_lasting_locals() {
    std::vector<int> first_segment(source.memories.size(), -1);
    int segment = 0;
    const std::function<void(RegionId, bool)> visit = [&](RegionId region, bool repeats) {
      for (const OpId id : source[region].ops) {
        const Op& op = source[id];
        const int cuts = on_spine_(op) ? 1 : 0;
        segment += cuts;
        for (const RegionId inner : op.owned_regions()) {
          visit(inner, repeats || (op.is_loop() && cuts > 0));
          segment += cuts;
        }
        if (!op.memory || source[op.memory].space != Space::local) continue;
        int& first = first_segment[op.memory.index];
        if (first < 0) first = segment;
        if (first != segment || repeats) lasting_.insert(op.memory.index);
      }
    };
    visit(loop_.regions[0], false);
    for (const std::uint32_t index : lasting_) {
      Memory& memory = out.function().memories[index];
      memory.space = Space::shared;
      memory.layout.axes[0].digits[0].extent *= threads_;
    }
  }

  void rewrite(const Op& op) override {
    if (&op == &loop_) return rewrite_blocks();
    if (!op.memory || !lasting_.contains(op.memory.index)) return copy(op);
    Values operands = map(source.operands(op));
    const Value row = out.apply(mul, operands.back(), threads_);
    operands.back() = out.apply(add, {row, out.convert(map(thread_), out.type(row).scalar)});
    Attributes attributes = op;
    attributes.immediate *= threads_;
    const Type result = source[op.memory].scalar;
    bind(op.results(), out.emit(op.code, {&result, op.result_count}, operands, attributes).results());
  }

  void rewrite_blocks() {
    const Values& indices = source[loop_.regions[0]].arguments;
    const LoopHints hints{.max_threads = LoopHints::unpack(loop_.immediate).max_threads};
    out.parallel(map(source.operands(loop_).first(loop_.operand_count - 2)), hints, [&](const Values& block) {
      bind(std::span(indices).first(block.size()), block);
      rewrite_spine(loop_.regions[0], nullptr);
      flush();
    });
  }

  /// Leaves the last segment open.
  void rewrite_spine(RegionId region, const Op* owner) {
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      out.location = op.location;
      if (op.code == barrier) {
        flush();
      } else if (op.code == exit) {
        const Values results = pass(source.operands(op).subspan(1), source.carried(*owner), owner->results());
        out.exit(map(source.operand(op, 0)), results);
      } else if (!on_spine_(op)) {
        place(op);
      } else if (op.code == if_) {
        rewrite_if(op);
      } else {
        rewrite_loop(op);
      }
    }
  }

  void place(const Op& op) {
    Home home{info(op.code).effect == Effect::pure ? Home::spine : Home::threads};
    for (const Value operand : source.operands(op)) {
      home.kind = std::max(home.kind, homes_[operand.index].kind);
      home.depth = std::max(home.depth, homes_[operand.index].depth + 1);
    }
    if (home.kind == Home::spine) return copy(op);
    if (home.kind == Home::recomputed &&
        (home.depth > max_recomputed_depth || is_float(source.type(op.result()).scalar))) {
      home.kind = Home::threads;
    }
    for (const Value result : op.results()) homes_[result.index] = home;
    if (home.kind == Home::threads) segment_.ops.push_back(&op);
  }

  void give_array(Value value) {
    homes_[value.index] = {Home::threads, 0, out.add_memory(Space::shared, source.type(value).scalar, threads_)};
  }

  /// Of `values`, those whose counterparts in `like` are the same in every thread.
  [[nodiscard]] Values uniform(std::span<const Value> values, std::span<const Value> like) const {
    Values found;
    for (std::size_t k = 0; k < like.size(); ++k) {
      if (!divergence_.varies(like[k])) found.push_back(values[k]);
    }
    return found;
  }

  /// Has the segment store each value that differs between threads, as `like` says, in its target's array.
  void store_varying(std::span<const Value> values, std::span<const Value> like, std::span<const Value> targets) {
    for (std::size_t k = 0; k < like.size(); ++k) {
      if (divergence_.varies(like[k])) segment_.stores.emplace_back(values[k], homes_[targets[k].index].memory);
    }
  }

  /// The same, then ends the segment, and returns the other values.
  Values pass(std::span<const Value> values, std::span<const Value> like, std::span<const Value> targets) {
    store_varying(values, like, targets);
    flush();
    return map(uniform(values, like));
  }

  void rewrite_if(const Op& op) {
    flush();
    const Values results = op.results();
    for (const Value result : results) {
      if (divergence_.varies(result)) give_array(result);
    }
    const auto branch = [&](int number) {
      rewrite_spine(op.regions[number], &op);
      return pass(source[op.regions[number]].yields, results, results);
    };
    bind(uniform(results, results),
         out.if_(map(source.operand(op, 0)), [&] { return branch(0); }, [&] { return branch(1); }));
  }

  void rewrite_loop(const Op& op) {
    const std::span<const Value> carried = source.carried(op);
    const Values results = op.results();
    const bool has_exits = has_exit(source, op);
    for (std::size_t k = 0; k < carried.size(); ++k) {
      if (!divergence_.varies(carried[k])) continue;
      give_array(carried[k]);
      homes_[results[k].index] = homes_[carried[k].index];
      // An exit stores its results before it knows whether it is taken.
      if (has_exits) give_array(results[k]);
    }
    const auto start_turn = [&](std::span<const Value> values) {
      if (has_exits) store_varying(values, carried, results);
      return pass(values, carried, carried);
    };
    const Values initial = start_turn(source.operands(op).last(op.result_count));
    bind(uniform(results, carried), emit_loop(op, initial, [&](const Values& arguments) {
           bind(uniform(carried, carried), arguments);
           rewrite_spine(op.regions[0], &op);
           return start_turn(source[op.regions[0]].yields);
         }));
  }

  /// Makes a value from outside the segment available in its loop.
  void import(Value value, std::unordered_set<std::uint32_t>& present) {
    const Home& home = homes_[value.index];
    if (home.kind == Home::spine || !present.insert(value.index).second) return;
    if (home.kind == Home::threads) {
      const Value thread = map(thread_);
      return bind(value, out.load(home.memory, {&thread, 1}));
    }
    const Op& op = source[source[value].op];
    for (const Value operand : source.operands(op)) import(operand, present);
    copy(op);
  }

  void flush() {
    const Segment segment = std::exchange(segment_, {});
    if (segment.ops.empty() && segment.stores.empty()) return;
    const LocationId here = out.location;
    const Values exports = escaping(source, segment.ops, uses_);
    std::unordered_set<std::uint32_t> present{thread_.index};
    for (const Op* op : segment.ops) {
      for (const Value result : op->results()) present.insert(result.index);
    }

    const Type index = source.type(thread_);
    const Value zero = out.integer(index, 0);
    out.for_(zero, out.integer(index, threads_), [&](Value thread) {
      thread_loops.push_back(out.region_at(out.depth()));
      bind(thread_, thread);
      for (const Op* op : segment.ops) {
        out.location = op->location;
        for_each_use(source, *op, [&](Value value) { import(value, present); });
        rewrite(*op);
      }
      for (const Value value : exports) {
        const bool varies = divergence_.varies(value);
        homes_[value.index].memory = out.add_memory(Space::shared, source.type(value).scalar, varies ? threads_ : 1);
        out.store(homes_[value.index].memory, {varies ? &thread : &zero, 1}, map(value));
      }
      // All are read before any is written, since a loop's yields may permute its arguments.
      for (const auto& [value, memory] : segment.stores) import(value, present);
      for (const auto& [value, memory] : segment.stores) out.store(memory, {&thread, 1}, map(value));
    });
    for (const Value value : exports) {
      if (divergence_.varies(value)) continue;
      bind(value, out.load(homes_[value.index].memory, {&zero, 1}));
      homes_[value.index] = {};
    }
    out.location = here;
  }

  const Op& loop_;
  Value thread_;
  int threads_;
  Holders on_spine_;
  Divergence divergence_;
  std::vector<std::uint32_t> uses_;
  std::vector<Home> homes_;
  std::unordered_set<std::uint32_t> lasting_;
  Segment segment_;
};

}  // namespace

SplitBlocks split_at_barriers(const Function& task) {
  Splitter splitter(task, *block_loop(task));
  Function split = splitter.run();
  return {std::move(split), std::move(splitter.thread_loops)};
}

}  // namespace raddle::passes
