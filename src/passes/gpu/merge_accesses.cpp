#include "passes/gpu/merge_accesses.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>
#include <utility>

#include "ir/fold.h"
#include "ir/rewriter.h"
#include "passes/affine.h"
#include "passes/effects.h"
#include "passes/packing.h"

namespace raddle::passes {
namespace {

using namespace ir;

class Merger : public Rewriter {
 public:
  Merger(const Function& task, const Capabilities& device)
      : Rewriter(task), effects_(task), merges_shared_(device.has(Feature::shared_aliasing)) {
    find_groups(Function::body);
  }

 private:
  using Base = std::pair<std::uint32_t, std::uint32_t>;  ///< A memory and an offset.
  using ByDisplacement = std::map<std::int64_t, const Op*>;

  /// The accesses to one alias class that could all be made at once: loads at the first, and stores at the last.
  struct Pending {
    std::map<Base, ByDisplacement> loads;
    Base store_base;
    ByDisplacement stores;
  };

  struct Group {
    std::vector<const Op*> ops;
    std::size_t seen = 0;
  };

  void find_groups(RegionId region) {
    std::map<AliasClass, Pending> classes;
    const auto end_stretch = [&] {
      for (auto& [which, pending] : std::exchange(classes, {})) {
        end_loads(pending);
        end_stores(pending);
      }
    };
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      if (op.code == Opcode::load || op.code == Opcode::store) {
        const Space space = source[op.memory].space;
        if (space == Space::shared ? merges_shared_ : space != Space::local)
          add(op, classes[effects_.class_of(op.memory)]);
      } else if (info(op.code).effect != Effect::pure) {
        end_stretch();
      }
      for (const RegionId inner : op.owned_regions()) find_groups(inner);
    }
    end_stretch();
  }

  /// Accesses from one base at different displacements miss each other. Any others may not.
  void add(const Op& op, Pending& pending) {
    const Base base{op.memory.index, source.subscript(op)[0].index};
    if (!pending.stores.empty() && (base != pending.store_base || pending.stores.contains(op.immediate))) {
      end_loads(pending);
      end_stores(pending);
    }
    if (op.code == Opcode::load) {
      pending.loads[base].try_emplace(op.immediate, &op);
      return;
    }
    auto own = pending.loads.extract(base);
    end_loads(pending);
    pending.loads.insert(std::move(own));
    pending.store_base = base;
    pending.stores[op.immediate] = &op;
  }

  void end_loads(Pending& pending) {
    for (const auto& [base, loads] : std::exchange(pending.loads, {})) cut_into_groups(loads);
  }
  void end_stores(Pending& pending) { cut_into_groups(std::exchange(pending.stores, {})); }

  void cut_into_groups(const ByDisplacement& accesses) {
    for (auto next = accesses.begin(); next != accesses.end();) {
      const Op& first = *next->second;
      const int size = byte_size(source[first.memory].scalar);
      const int most = accesses.size() > 1 ? known_alignment(source, first) / size : 1;
      unsigned length = 1;
      while (std::cmp_less(length, most) && accesses.contains(first.immediate + length)) ++length;
      length = std::bit_floor(length);
      Group group;
      while (group.ops.size() < length) group.ops.push_back(next++->second);
      if (length == 1 || length * size < sizeof(std::uint32_t)) continue;
      for (const Op* op : group.ops) group_of_[op] = groups_.size();
      groups_.push_back(std::move(group));
    }
  }

  void rewrite(const Op& op) override {
    const auto found = group_of_.find(&op);
    if (found == group_of_.end()) return copy(op);
    auto& [ops, seen] = groups_[found->second];
    if (++seen != (op.code == Opcode::load ? 1 : ops.size())) return;
    const int lanes = static_cast<int>(ops.size());
    const Value all = out.boolean(true, lanes);
    const Value offset = map(source.subscript(op)[0]);
    if (op.code == Opcode::load) {
      const Value vector = out.load_lanes(op.memory, all, offset, ops[0]->immediate);
      for (int lane = 0; lane < lanes; ++lane) bind(ops[lane]->result(), out.extract(vector, lane));
      return;
    }
    Values scalars;
    for (const Op* store : ops) scalars.push_back(map(source.operand(*store, 0)));
    out.store_lanes(op.memory, all, offset, pack(out, scalars), ops[0]->immediate);
  }

  Effects effects_;
  bool merges_shared_;
  std::vector<Group> groups_;
  std::unordered_map<const Op*, std::size_t> group_of_;
};

}  // namespace

int known_alignment(const Function& function, const Op& op, std::int64_t skipped) {
  const Memory& memory = function[op.memory];
  const int size = byte_size(memory.scalar);
  const int of_start = memory.space == Space::argument ? std::max(memory.alignment, size) : widest_access;
  const Affine offset = Affine::of(function, function.subscript(op).front());
  std::uint64_t multiples = offset.constant + op.immediate + skipped;
  for (const Affine::Term& term : offset.terms)
    multiples |= term.coefficient << std::min(low_zeros(function, term.value), widest_access);
  return 1 << std::countr_zero((multiples * size) | memory.byte_offset | of_start | widest_access);
}

Function merge_accesses(const Function& task, const Capabilities& device) { return Merger(task, device).run(); }

}  // namespace raddle::passes
