#include "passes/word_rewriter.h"

#include <algorithm>

#include "lang/notation.h"
#include "lib/bit_fields.h"
#include "lib/branches.h"
#include "lib/statements.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;
using namespace lang::notation;
using lang::cast;
using lang::Expr;
using lib::int32;

Scalar widened(Scalar word) { return word == Scalar::u64 ? word : Scalar::u32; }

bool stays_in_word(const Function& function, const Affine& rest, std::int64_t cells) {
  if (rest.terms.empty()) return true;
  const auto first = -static_cast<std::int64_t>(rest.constant);
  return rest.terms.size() == 1 && rest.terms[0].coefficient == 1 &&
         function[rest.terms[0].value].range.within({first, first + cells - 1});
}

}  // namespace

void WordRewriter::find_shared_words(const Op& loop) {
  // For each array of words, and each of its axes, what all writes use as the index there, if they agree.
  std::map<std::uint32_t, std::vector<std::optional<Affine>>> indices;
  bool has_call = false;
  source.walk(loop.regions[0], [&](const Op& op) {
    has_call |= op.code == Opcode::call;
    if (fields.find(op) == nullptr || !writes_memory(op)) return;
    for (const QuantisedComponent& field : *fields.find(op)) {
      const auto [entry, is_first] = indices.try_emplace(field.words.index, field.cells.size());
      for (std::size_t axis = 0; axis < field.cells.size(); ++axis) {
        const auto [words, rest, may_wrap] = SplitIndex::of(source, op, axis, field.cells[axis]);
        const bool agrees =
            stays_in_word(source, rest, field.cells[axis]) && (is_first || entry->second[axis] == words);
        entry->second[axis] = agrees ? std::optional(words) : std::nullopt;
      }
    }
  });
  for (const auto& [words, axes] : indices) {
    const auto names_an_axis = [&](Value index) {
      return source[index].range.low == source[index].range.high ||
             std::ranges::any_of(axes, [&](const std::optional<Affine>& form) {
               return form && form->terms == std::vector<Affine::Term>{{index, 1}};
             });
    };
    if (has_call || !std::ranges::all_of(source[loop.regions[0]].arguments, names_an_axis)) shared_.insert(words);
  }
}

bool WordRewriter::can_pass_stores(const Op& op) const {
  if (info(op.code).effect == Effect::pure) return true;
  const QuantisedComponent& waiting = *waiting_->word.field;  // NOLINT(bugprone-unchecked-optional-access)
  const std::vector<QuantisedComponent>* components = fields.find(op);
  if (op.code == Opcode::store) return components != nullptr;
  // A store to a sparse field changes what is active.
  if (op.code != Opcode::load || waiting.words_are_sparse) return false;
  // An array of the same type may be the words themselves.
  if (components == nullptr) return source[op.memory].scalar != waiting.packing.word();
  return std::ranges::count(*components, waiting.words, &QuantisedComponent::words) == 0;
}

void WordRewriter::rewrite(const Op& op) {
  if (waiting_ && !can_pass_stores(op)) flush();
  if (op.memory && op.memory == fields.word_loop) return;
  if (const std::vector<QuantisedComponent>* components = fields.find(op)) return lower(op, *components);
  if (op.code == Opcode::parallel) find_shared_words(op);
  copy(op);
  if (op.code == Opcode::parallel) shared_.clear();
}

Values WordRewriter::rewrite_region(RegionId region) {
  rewrite_ops(region);
  flush();
  return map(source[region].yields);
}

void WordRewriter::lower(const Op& op, const std::vector<QuantisedComponent>& components) {
  if (op.code != Opcode::load && op.code != Opcode::store && op.code != Opcode::atomic) {
    lang::fail(ErrorKind::type, "a cell of a quantised field has no address, and takes only loads, stores and atomics");
  }
  const bool has_component_axis = source.subscript(op).size() > components[0].cells.size();
  const Expr wanted = has_component_axis ? context.wrap(map(source.subscript(op).back())) : int32(0);
  const bool is_known = out.function().constant(lang::Context::unwrap(wanted)).has_value();
  if (!is_known) flush();
  Expr result = lang::integer(source[op.memory].scalar, 0);
  for (int number = 0; const QuantisedComponent& field : components) {
    const auto one = [&] {
      const Expr value = access(op, field);
      if (!is_known) flush();
      return value;
    };
    result = lib::either(equal(wanted, number++), one, result);
  }
  if (op.result_count > 0) bind(op.result(), lang::Context::unwrap(result));
}

WordRewriter::Word WordRewriter::word_of(const Op& access, const QuantisedComponent& field) {
  const auto sum = [&](const Affine& form) {
    Expr total = int32(0);
    for (const auto& [value, coefficient] : form.terms) total = total + (context.wrap(map(value)) * coefficient);
    return total + form.constant;
  };
  Word word{&field, {}, int32(0)};
  for (std::size_t axis = 0; axis < field.cells.size(); ++axis) {
    const Expr cells = int32(field.cells[axis]);
    const auto [words, rest, may_wrap] = SplitIndex::of(source, access, axis, field.cells[axis]);
    Expr index = sum(words) + lang::apply(Opcode::floor_div, {sum(rest), cells});
    if (may_wrap) index = lang::apply(Opcode::floor_div, {index * cells, cells});
    word.subscript.push_back(lang::Context::unwrap(index + source[field.words].layout.axes[axis].origin));
    word.shift = (word.shift * cells) + lang::apply(Opcode::floor_mod, {sum(rest), cells});
  }
  word.shift = word.shift * field.packing.used_bits();
  return word;
}

Expr WordRewriter::if_in_range(const Word& word, const lang::Lazy& access) {
  Expr in_range = lang::boolean(true);
  for (std::size_t number = 0; number < word.subscript.size() && !word.field->words_are_sparse; ++number) {
    const Layout::Axis& axis = source[word.field->words].layout.axes[number];
    const Expr index = context.wrap(word.subscript[number]);
    in_range = in_range & (index >= axis.origin) & (index < axis.origin + axis.extent());
  }
  return lib::either(in_range, access, lang::integer(widened(word.field->packing.word()), 0));
}

Expr WordRewriter::read(const Word& word) {
  const Scalar type = widened(word.field->packing.word());
  return if_in_range(word, [&] { return cast(context.wrap(out.load(word.field->words, word.subscript)), type); });
}

void WordRewriter::write(const Word& word, const Expr& bits) {
  if_in_range(word, [&] {
    out.store(word.field->words, word.subscript, lang::Context::unwrap(cast(bits, word.field->packing.word())));
    return lang::integer(widened(word.field->packing.word()), 0);
  });
}

Expr WordRewriter::update(const Word& word, const Change& change) {
  const MemoryId words = word.field->words;
  const Type stored = word.field->packing.word();
  const Scalar type = widened(stored.scalar);
  const auto changed = [&](const Expr& old) {
    return lang::Context::unwrap(cast(change(cast(old, type)), stored.scalar));
  };
  // Of the lanes that compete, one always wins.
  const auto try_to_swap = [&](const Expr& /*turn*/, const lib::Scalars& old) {
    Values operands{changed(old[0]), lang::Context::unwrap(old[0])};
    operands.insert(operands.end(), word.subscript.begin(), word.subscript.end());
    const Attributes swap{.memory = words, .combiner = Opcode::replace_if, .relaxed = Scope::device};
    const Expr seen = context.wrap(out.emit(Opcode::atomic, {&stored, 1}, operands, swap).result());
    lib::stop_if(equal(seen, old[0]), old);
    return lib::Scalars{seen};
  };
  return if_in_range(word, [&] {
    const Expr old = context.wrap(out.load(words, word.subscript));
    if (shared_.contains(words.index) || out.root_depth() > 0)
      return cast(lib::count(lib::until_done(), {old}, try_to_swap)[0], type);
    out.store(words, word.subscript, changed(old));
    return cast(old, type);
  });
}

/// `change` takes and gives a word with the cell at its bottom, as does this.
Expr WordRewriter::update_cell(const Word& word, const Change& change) {
  const Expr old = update(word, [&](const Expr& bits) {
    const Expr mask = lang::integer(bits.scalar(), lib::ones(word.field->packing.used_bits()));
    return (bits & ~(mask << word.shift)) | ((change(bits >> word.shift) & mask) << word.shift);
  });
  return old >> word.shift;
}

void WordRewriter::flush() {
  if (!waiting_) return;
  const Stores stores = std::move(*waiting_);
  waiting_.reset();
  const Packing& packing = stores.word.field->packing;
  const auto change = [&](const Expr& bits) { return lib::pack(packing, bits, stores.values); };
  const LocationId here = std::exchange(out.location, stores.location);
  const bool is_alone = std::ranges::all_of(stores.word.field->cells, [](std::int64_t cells) { return cells == 1; });
  if (is_alone && stores.values.size() == packing.members().size()) {
    write(stores.word, change(lang::integer(widened(packing.word()), 0)));
  } else {
    update_cell(stores.word, change);
  }
  out.location = here;
}

Expr WordRewriter::access(const Op& op, const QuantisedComponent& field) {
  const Word word = word_of(op, field);
  const Packing& packing = field.packing;
  if (op.code == Opcode::load) return lib::unpack(packing, field.member, read(word) >> word.shift);
  Expr operand = context.wrap(map(source.operand(op, 0)));
  if (op.code == Opcode::store) {
    if (waiting_ &&
        (waiting_->word.field->words != field.words || waiting_->word.subscript != word.subscript ||
         waiting_->word.field->packing != packing || waiting_->word.shift.components() != word.shift.components())) {
      flush();
    }
    if (!waiting_) waiting_ = {word, out.location};
    waiting_->values.insert_or_assign(field.member, operand);
    return operand;
  }
  const bool adds_steps =
      op.combiner == Opcode::add && packing.members()[field.member].type.kind == Quantised::Kind::fixed;
  const Expr old = update_cell(word, [&](const Expr& bits) {
    if (adds_steps) return lib::add_to_fixed(packing, field.member, bits, operand);
    const Value value = lang::Context::unwrap(lib::unpack(packing, field.member, bits));
    return lib::pack(packing, bits,
                     {{field.member, context.wrap(out.combine(op.combiner, value, map(source.data(op))))}});
  });
  return lib::unpack(packing, field.member, old);
}

}  // namespace raddle::passes
