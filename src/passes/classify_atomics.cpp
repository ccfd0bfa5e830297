#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/loops.h"
#include "passes/ownership.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// All that a parallel loop does to one alias class.
using Accesses = std::vector<const Op*>;

class Classifier : public Rewriter {
 public:
  Classifier(const Function& function, const Target& target)
      : Rewriter(function), effects_(function), on_gpu_(target.kind == Target::Kind::gpu) {}

 private:
  enum class Sharing : std::uint8_t { exclusive, unobserved, contended };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::atomic) return rewrite_atomic(op);
    if (op.code != Opcode::parallel) return copy(op);
    LoopHints hints = LoopHints::unpack(op.immediate);
    const bool communicates = classify(op);
    const bool has_inner_loop = source.holds(op, Opcode::while_) || source.holds(op, Opcode::for_);
    hints.isolated = has_inner_loop && !communicates && !hints.cooperative;
    Op marked = op;
    marked.immediate = hints.pack();
    copy(marked);
    sharing_.clear();
  }

  /// Says whether an iteration may read what another writes.
  bool classify(const Op& loop) {
    std::unordered_map<AliasClass, Accesses> classes;
    bool has_unseen_accesses = false;
    const auto note = [&](const Op& op) {
      has_unseen_accesses |= is_opaque(source, op);
      if (touches_memory(op) && source[op.memory].space != Space::local) {
        classes[effects_.class_of(op.memory)].push_back(&op);
      }
    };
    source.walk(loop.regions[0], note);
    const bool calls = source.holds(loop, Opcode::call);
    if (calls) {
      for (const auto& entry : source.routines()) source.walk(entry.second->regions[0], note);
    }
    bool communicates = has_unseen_accesses || calls;
    for (const auto& [which, accesses] : classes) {
      if (has_unseen_accesses && source[accesses[0]->memory].space == Space::argument) {
        sharing_[which] = Sharing::contended;
      } else if (effects_.writes(loop.regions[0], which) && !find_ownership(source, loop, accesses)) {
        sharing_[which] = sharing_of(loop, accesses);
        communicates |= std::ranges::any_of(
            accesses, [&](const Op* op) { return op->result_count > 0 && effects_.is_used(op->result()); });
      }
    }
    return communicates;
  }

  /// For a class in which iterations may meet.
  [[nodiscard]] Sharing sharing_of(const Op& loop, const Accesses& accesses) const {
    if (LoopHints::unpack(loop.immediate).cooperative) return Sharing::contended;
    if (is_unobserved(accesses)) return Sharing::unobserved;
    // No update is lost if the others only read the cell. But one that they may wait for must stay where it is.
    Accesses writes = accesses;
    std::erase_if(writes, [](const Op* op) { return op->code == Opcode::load; });
    if (effects_.synchronises(loop) || !find_ownership(source, loop, writes)) return Sharing::contended;
    // A GPU's thread does not wait for an atomic, but would for a load in each turn along a row.
    const auto moves = [&](const Op* op) { return moves_in_inner_loop(loop, *op); };
    return on_gpu_ && std::ranges::any_of(writes, moves) ? Sharing::contended : Sharing::exclusive;
  }

  [[nodiscard]] bool moves_in_inner_loop(const Op& loop, const Op& access) const {
    const auto is_nested = [&](Value index) {
      return is_inside(source, index, loop.regions[0]) && source[index].region != loop.regions[0];
    };
    return source.holds(loop, Opcode::for_) && std::ranges::any_of(source.subscript(access), is_nested);
  }

  [[nodiscard]] static bool has_one_memory(const Accesses& accesses) {
    return std::ranges::all_of(accesses, [&](const Op* op) { return op->memory == accesses[0]->memory; });
  }

  /// Whether every access is an atomic whose result goes unused, and those that may meet in a cell commute.
  [[nodiscard]] bool is_unobserved(const Accesses& accesses) const {
    bool alike = true;
    for (const Op* op : accesses) {
      if (op->code != Opcode::atomic || effects_.synchronises(*op)) return false;
      alike &= op->combiner == accesses[0]->combiner && source[op->memory].scalar == source[accesses[0]->memory].scalar;
    }
    if (alike) return true;
    // A bounding box keeps a minimum and a maximum in cells of one field.
    if (!has_one_memory(accesses) || !has_distinct_cells(source[accesses[0]->memory])) return false;
    std::map<std::vector<Bits>, Opcode> cells;
    for (const Op* op : accesses) {
      std::vector<Bits> cell;
      for (const Value index : source.subscript(*op)) {
        const std::optional<Bits> bits = source.constant(index);
        if (!bits) return false;
        cell.push_back(*bits);
      }
      if (cells.try_emplace(std::move(cell), op->combiner).first->second != op->combiner) return false;
    }
    return true;
  }

  void rewrite_atomic(const Op& op) {
    const auto found = sharing_.find(effects_.class_of(op.memory));
    const Sharing sharing = found == sharing_.end() ? Sharing::exclusive : found->second;
    const bool may_run_anywhere = out.root_depth() > 0 && source[op.memory].space != Space::local;
    if (sharing == Sharing::contended || may_run_anywhere) return copy(op);
    if (sharing == Sharing::unobserved) {
      out.emit(Opcode::accumulate, {}, map(source.operands(op)), op);
      return;
    }
    const Values subscript = map(source.subscript(op));
    const Value old = out.load(op.memory, subscript);
    out.store(op.memory, subscript, out.combine(op.combiner, old, map(source.data(op))));
    bind(op.result(), old);
  }

  Effects effects_;
  bool on_gpu_;
  /// Of the classes that iterations of the current parallel loop may share.
  std::unordered_map<AliasClass, Sharing> sharing_;
};

}  // namespace

Function classify_atomics(const Function& function, const Target& target) { return Classifier(function, target).run(); }

}  // namespace raddle::passes
