#include <algorithm>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/local_storage.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Up to this size, a run-time subscript becomes a chain of selects.
constexpr std::int64_t max_selected_size = 16;

class Promoter : public Rewriter {
 public:
  Promoter(const Function& function, bool renumbers)
      : Rewriter(function), locals_(function.memories.size()), assigned_(function.regions.size()) {
    survey(Function::body, false);
    place_memories(renumbers);
    position_ = 0;
    find_assigned(Function::body);
  }

 private:
  struct Local {
    bool stays = false;
    MemoryId renumbered;
    std::size_t first_slot = 0;
    // Positions of its accesses, in program order. It is dead outside any op that holds them all.
    std::uint32_t first_access = 0;
    std::uint32_t last_access = 0;
  };

  /// One scalar of a promoted local.
  struct Slot {
    Type type;
    const Local* local;
    Value current;
  };
  using Slots = std::vector<std::size_t>;

  void survey(RegionId region, bool in_parallel) {
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      ++position_;
      for (const RegionId inner : op.owned_regions()) survey(inner, in_parallel || op.code == Opcode::parallel);
      if (!touches_memory(op)) continue;
      Local& local = locals_[op.memory.index];
      if (local.first_access == 0) local.first_access = position_;
      local.last_access = position_;
      const Memory& memory = source[op.memory];
      local.stays |= memory.space == Space::frame && in_parallel && writes_memory(op);
      local.stays |= !memory.layout.is_static() || memory.layout.axes.size() > 1 ||
                     (!component(op) && memory.layout.span() > max_selected_size);
    }
  }

  /// Gives each memory its slots, or its number in the new function.
  void place_memories(bool renumbers) {
    std::vector<MemoryId> arrays;
    for (std::uint32_t number = 0; number < locals_.size(); ++number) {
      Local& local = locals_[number];
      const Memory& memory = source.memories[number];
      local.renumbered = {number};
      if (memory.space != Space::local && memory.space != Space::frame) {
        local.stays = true;
      } else if (local.stays) {
        arrays.push_back({number});
      } else {
        local.first_slot = slots_.size();
        slots_.resize(slots_.size() + memory.layout.span(), {.type = memory.cell(), .local = &local});
      }
    }
    if (!renumbers) return;
    const std::vector<MemoryId> hosts = share_storage(source, arrays);
    out.function().memories.clear();
    for (std::size_t number = 0; number < locals_.size(); ++number) {
      if (locals_[number].stays && !hosts[number]) locals_[number].renumbered = out.add_memory(source.memories[number]);
    }
    for (const MemoryId array : arrays) {
      if (hosts[array.index]) locals_[array.index].renumbered = locals_[hosts[array.index].index].renumbered;
    }
  }

  /// The scalar that an access names, if that is a constant in range.
  [[nodiscard]] std::optional<std::size_t> component(const Op& op) const {
    const std::span<const Value> subscript = source.subscript(op);
    const std::optional<Bits> number = subscript.empty() ? 0 : source.constant(subscript[0]);
    return number < static_cast<Bits>(source[op.memory].layout.span()) ? number : std::nullopt;
  }

  /// The slots that the region assigns. Records, for each op in it with regions, those that outlive the op.
  Slots find_assigned(RegionId region) {
    Slots all;
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      const std::uint32_t start = ++position_;
      if (writes_memory(op) && !locals_[op.memory.index].stays) {
        const std::optional<std::size_t> only = component(op);
        const std::size_t count = only ? 1 : source[op.memory].layout.span();
        for (std::size_t k = 0; k < count; ++k) all.push_back(locals_[op.memory.index].first_slot + only.value_or(k));
      }
      if (!op.regions[0]) continue;
      Slots& inside = assigned_[op.regions[0].index];
      for (const RegionId inner : op.owned_regions()) {
        const Slots found = find_assigned(inner);
        inside.insert(inside.end(), found.begin(), found.end());
      }
      std::erase_if(inside, [&](std::size_t slot) {
        return slots_[slot].local->first_access > start && slots_[slot].local->last_access <= position_;
      });
      std::ranges::sort(inside);
      inside.erase(std::ranges::unique(inside).begin(), inside.end());
      all.insert(all.end(), inside.begin(), inside.end());
    }
    return all;
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::if_) return rewrite_if(op);
    if (op.is_loop()) return rewrite_loop(op);
    if (op.code == Opcode::exit) {
      return out.exit(map(source.operand(op, 0)), with_slots(map(source.operands(op).subspan(1)), *loop_slots_));
    }
    if (!touches_memory(op)) return copy(op);
    if (!locals_[op.memory.index].stays) return rewrite_access(op);
    Op renumbered = op;
    renumbered.memory = locals_[op.memory.index].renumbered;
    copy(renumbered);
  }

  void rewrite_access(const Op& op) {
    const std::size_t first = locals_[op.memory.index].first_slot;
    const std::optional<std::size_t> only = component(op);
    const std::size_t begin = only.value_or(0);
    const std::size_t end = only ? begin + 1 : source[op.memory].layout.span();
    const auto is_named = [&](std::size_t k) {
      return only ? out.boolean(true)
                  : out.apply(Opcode::eq, map(source.subscript(op)[0]), static_cast<std::int64_t>(k));
    };
    Value old;
    if (op.code != Opcode::store) {
      old = read(first + begin);
      for (std::size_t k = begin + 1; k < end; ++k) old = out.select(is_named(k), read(first + k), old);
      bind(op.result(), old);
    }
    if (op.code == Opcode::load) return;
    const Value value = old ? out.combine(op.combiner, old, map(source.data(op))) : map(source.operand(op, 0));
    for (std::size_t k = begin; k < end; ++k)
      slots_[first + k].current = out.select(is_named(k), value, read(first + k));
  }

  void rewrite_if(const Op& op) {
    const Slots& slots = assigned_[op.regions[0].index];
    const Values before = with_slots({}, slots);
    const auto branch = [&](int number) {
      assign(slots, before);
      return with_slots(rewrite_region(op.regions[number]), slots);
    };
    const Values results = out.if_(map(source.operand(op, 0)), [&] { return branch(0); }, [&] { return branch(1); });
    bind(op.results(), results);
    assign(slots, results);
  }

  void rewrite_loop(const Op& op) {
    const Slots& slots = assigned_[op.regions[0].index];
    const Values initial = with_slots(map(source.operands(op).last(op.result_count)), slots);
    const Slots* outer = std::exchange(loop_slots_, &slots);
    const Values results = emit_loop(op, initial, [&](const Values& carried) {
      bind(source.carried(op), carried);
      assign(slots, carried);
      return with_slots(rewrite_region(op.regions[0]), slots);
    });
    loop_slots_ = outer;
    bind(op.results(), results);
    assign(slots, results);
  }

  Value read(std::size_t slot) {
    const Value current = slots_[slot].current;
    return current && out.is_visible(current) ? current : out.constant(slots_[slot].type, 0);
  }

  Values with_slots(Values values, const Slots& slots) {
    for (const std::size_t slot : slots) values.push_back(read(slot));
    return values;
  }

  /// From the last of `values`.
  void assign(const Slots& slots, std::span<const Value> values) {
    for (std::size_t k = 0; k < slots.size(); ++k) slots_[slots[k]].current = values.last(slots.size())[k];
  }

  std::vector<Local> locals_;
  std::vector<Slot> slots_;
  std::vector<Slots> assigned_;  ///< By an op's first region.
  const Slots* loop_slots_ = nullptr;
  std::uint32_t position_ = 0;
};

}  // namespace

Function promote_locals(const Function& function) { return Promoter(function, true).run(); }

Function promote_locals_in_place(const Function& function) { return Promoter(function, false).run(); }

}  // namespace raddle::passes
