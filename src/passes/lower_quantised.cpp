// A loop over the one-bit cells of a word takes them all at once where `plan_slices` allows. The rest is
// `WordRewriter`.
#include "passes/lower_quantised.h"

#include <algorithm>
#include <bit>
#include <map>

#include "lang/notation.h"
#include "lib/bit_fields.h"
#include "lib/bit_slices.h"
#include "lib/branches.h"
#include "passes/effects.h"
#include "passes/passes.h"
#include "passes/plan_slices.h"
#include "passes/word_rewriter.h"

namespace raddle::passes {
namespace {

using namespace ir;
using namespace lang::notation;
using lang::cast;
using lang::Expr;
using lib::Slices;

int digits_of(std::int64_t largest) {
  return std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest))), 1);
}

class Slicer : public WordRewriter {
 public:
  Slicer(const Function& function, const QuantisedFields& fields)
      : WordRewriter(function, fields), uses_(count_uses(function)) {}

 private:
  void rewrite(const Op& op) override {
    const auto is_mark = [&](OpId id) { return source[id].memory && source[id].memory == fields.word_loop; };
    const bool is_word_loop = op.code == Opcode::for_ && std::ranges::any_of(source[op.regions[0]].ops, is_mark);
    std::optional<SlicePlan> plan = is_word_loop ? plan_slices(source, op, fields, uses_) : std::nullopt;
    if (!plan) return WordRewriter::rewrite(op);
    flush();
    plan_ = std::move(*plan);
    cells_ = static_cast<int>(source[source.operand(op, 1)].range.high);
    word_ = cells_ > 32 ? Scalar::u64 : Scalar::u32;
    // An index stands for that of the first cell.
    bind(source[op.regions[0]].arguments[0], out.integer(Scalar::i32, 0));
    slice(op.regions[0], lang::integer(word_, lib::ones(cells_)));
    words_.clear();
    out.location = op.location;
  }

  [[nodiscard]] bool varies(Value value) const { return plan_.varying.contains(value.index); }
  [[nodiscard]] bool is_index(Value value) const {
    return varies(value) && plan_.varying.at(value.index) == SlicePlan::index;
  }
  Expr scalar(Value value) { return context.wrap(map(value)); }

  Slices slices(Value value) {
    if (!varies(value)) return lib::spread_over(word_, scalar(value), digits_of(source[value].range.high));
    const auto [entry, is_new] = slices_.try_emplace(value.index);
    if (is_new) entry->second = lib::sum_slices(terms_.at(value.index), digits_of(plan_.varying.at(value.index)));
    return entry->second;
  }

  /// A sum is worked out only when something other than a longer sum needs it.
  void add_terms(const Op& sum) {
    std::vector<Slices>& terms = terms_[sum.result().index];
    for (const Value operand : source.operands(sum)) {
      const auto partial = terms_.find(operand.index);
      if (partial == terms_.end() || uses_[operand.index] > 1) {
        terms.push_back(slices(operand));
      } else {
        terms.insert(terms.end(), partial->second.begin(), partial->second.end());
      }
    }
  }

  /// `mask` has the cells that control flow brings here.
  void slice(RegionId region, const Expr& mask) {
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      out.location = op.location;
      if (op.code == Opcode::if_) {
        slice_branches(op, mask);
      } else if (op.code == Opcode::atomic) {
        count(op, mask);
      } else if (op.code == Opcode::store) {
        if (op.memory != fields.word_loop) store(op, mask);
      } else if (!varies(op.result()) || is_index(op.result())) {
        WordRewriter::rewrite(op);
      } else if (op.code == Opcode::add) {
        add_terms(op);
      } else {
        slices_[op.result().index] = compute(op);
      }
    }
  }

  void slice_branches(const Op& op, const Expr& mask) {
    const Value condition = source.operand(op, 0);
    const Expr taken = slices(condition)[0];
    slice(op.regions[0], mask & taken);
    slice(op.regions[1], mask & ~taken);
    for (std::uint32_t k = 0; k < op.result_count; ++k) {
      const Value a = source[op.regions[0]].yields[k];
      const Value b = source[op.regions[1]].yields[k];
      if (varies(op.result(k))) {
        slices_[op.result(k).index] = lib::select_slices(taken, slices(a), slices(b));
      } else {
        bind(op.result(k), out.select(map(condition), map(a), map(b)));
      }
    }
  }

  Slices compute(const Op& op) {
    if (op.code == Opcode::load) return {load(op)};
    const Value a = source.operands(op).front();
    const Value b = source.operands(op).back();
    if (op.code == Opcode::convert) return slices(a);
    if (op.code == Opcode::bit_not) return {~slices(a)[0]};
    if (op.code == Opcode::select) return lib::select_slices(slices(a)[0], slices(source.operand(op, 1)), slices(b));
    if (is_index(a) || is_index(b))
      return {compare_index(op.code, is_index(a), is_index(a) ? a : b, is_index(a) ? b : a)};
    return lib::apply_to_slices(op.code, slices(a), slices(b), digits_of(plan_.varying.at(op.result().index)));
  }

  Expr compare_index(Opcode code, bool is_on_left, Value index, Value bound) {
    const Expr first = scalar(index);
    const auto lowest = [&](const Expr& count) {
      return where(count < bit_width(word_), (lang::integer(word_, 1) << count) - 1, -1);
    };
    const Expr below = lowest(min(max(scalar(bound), first), first + cells_) - first);
    const Expr up_to = lowest(min(max(scalar(bound), first - 1), first + (cells_ - 1)) - first + 1);
    if (code == Opcode::eq || code == Opcode::ne) return code == Opcode::eq ? below ^ up_to : ~(below ^ up_to);
    if (code == Opcode::lt) return is_on_left ? below : ~up_to;
    return is_on_left ? up_to : ~below;
  }

  /// Neighbouring cells share words, and each read stands in a test of its range, where no later pass would merge them.
  Expr read_once(const Word& word) {
    std::vector key{word.field->words.index};
    for (const Value index : word.subscript) key.push_back(index.index);
    const auto [entry, is_new] = words_.try_emplace(std::move(key));
    if (is_new) entry->second = cast(read(word), word_);
    return entry->second;
  }

  Expr load(const Op& op) {
    const QuantisedComponent& field = fields.find(op)->front();
    Word word = word_of(op, field);
    Expr low = read_once(word);
    if (out.function().constant(lang::Context::unwrap(word.shift)) == 0) return low;
    Value& along = word.subscript[std::ranges::find(field.cells, cells_) - field.cells.begin()];
    along = out.apply(Opcode::add, along, 1);
    return ((low & lib::ones(cells_)) >> word.shift) | (read_once(word) << (cells_ - word.shift));
  }

  void store(const Op& op, const Expr& mask) {
    words_.clear();
    const Value value = source.operand(op, 0);
    const Expr bits = (varies(value) ? slices(value) : lib::spread_over(word_, scalar(value), 1))[0] & mask;
    const Word word = word_of(op, fields.find(op)->front());
    const Expr is_whole = equal(mask, lib::ones(cells_));
    if (out.function().constant(lang::Context::unwrap(is_whole)) == 1) return write(word, bits);
    lib::only_if(unequal(mask, 0), [&] {
      update(word, [&](const Expr& old) { return (old & ~cast(mask, old.scalar())) | cast(bits, old.scalar()); });
    });
  }

  void count(const Op& op, const Expr& mask) {
    words_.clear();
    Expr total = lang::integer(word_, 0);
    for (int digit = 0; const Expr& slice : slices(source.operand(op, 0))) {
      total = total + (cast(lang::apply(Opcode::popcount, {slice & mask}), word_) << digit++);
    }
    const Value amount = lang::Context::unwrap(cast(total, source[op.memory].scalar));
    lib::only_if(unequal(mask, 0), [&] { out.atomic(Opcode::add, op.memory, map(source.subscript(op)), amount); });
  }

  std::vector<std::uint32_t> uses_;
  // Of the loop that is being sliced.
  SlicePlan plan_;
  int cells_ = 0;
  Scalar word_ = Scalar::u32;
  std::unordered_map<std::uint32_t, Slices> slices_;
  std::unordered_map<std::uint32_t, std::vector<Slices>> terms_;
  std::map<std::vector<std::uint32_t>, Expr> words_;  ///< Those read since the last write, by memory and subscript.
};

}  // namespace

Function lower_quantised(const Function& traced, const QuantisedFields& fields) {
  const Function promoted = promote_locals_in_place(traced);
  return Slicer(promoted, fields).run();
}

}  // namespace raddle::passes
