// A scalar that the device cannot reach in its own type is reached through the integer word that holds it, in a second
// memory over the same bytes. Passes take the two for aliases only if they are arguments, and shared memory has a
// single type, so any other memory goes over to words altogether.
//
// A narrow argument may start within a word. The emitter rounds down the address of any u32 argument that is not known
// to be aligned, and the offsets here make up the difference.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/legalise.h"
#include "raddle/core/error.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int word_bytes = 4;

bool is_narrow(const Memory& memory) { return byte_size(memory.scalar) < word_bytes; }

bool lacks_storage(const Memory& memory, const Capabilities& device) {
  if (!is_narrow(memory) || memory.space == Space::local) return false;
  const bool is_byte = byte_size(memory.scalar) == 1;
  // A shared variable needs the full type.
  return !device.has(is_byte ? Feature::storage8 : Feature::storage16) ||
         (memory.space == Space::shared && !device.has(is_byte ? Feature::int8 : Feature::int16));
}

bool has_instruction(Opcode combiner, const Memory& memory, const Capabilities& device) {
  if (is_narrow(memory)) return false;
  if (is_integer(memory.scalar)) return combiner != Opcode::mul;
  return combiner == Opcode::add &&
         device.has(memory.scalar == Scalar::f32 ? Feature::float32_atomic_add : Feature::float64_atomic_add);
}

/// A GPU's f32 atomic takes subnormals for zero, even if its other arithmetic keeps them.
bool must_guard_subnormals(const Function& function, const Memory& memory, const Capabilities& device) {
  return memory.scalar == Scalar::f32 && !function.fast_math && device.has(Feature::subnormals);
}

class MemoryLegaliser : public Rewriter {
 public:
  MemoryLegaliser(const Function& function, const Capabilities& device)
      : Rewriter(function),
        device_(device),
        held_as_words_(memories_held_as_words(function, device)),
        words_(function.memories.size()) {}

 private:
  /// Where a scalar lies in a memory of words.
  struct Cell {
    Scalar scalar;
    Scope scope;
    MemoryId memory;
    Value offset;
    std::int64_t displacement = 0;
    Value shift;  ///< None if it fills the word.
  };

  void rewrite(const Op& op) override {
    if (op.code == Opcode::atomic) return bind(op.result(), update_in_order(op));
    if (!touches_memory(op) || !held_as_words_[op.memory.index]) return copy(op);
    if (op.code != Opcode::load && op.code != Opcode::store) {
      throw Error(ErrorKind::device,
                  fmt::format("this device keeps the {} array as whole words, and cannot load or store tiles of it; "
                              "give the tiles an array that no atomic updates",
                              name(source[op.memory].scalar)),
                  source.locations->chain(op.location));
    }
    const Cell cell = locate(op);
    if (op.code == Opcode::load) {
      return bind(op.result(), take(cell, out.load(cell.memory, {&cell.offset, 1}, cell.displacement)));
    }
    const Value value = map(source.operand(op, 0));
    if (!cell.shift) return out.store(cell.memory, {&cell.offset, 1}, put(cell, {}, value), cell.displacement);
    compare_and_swap(cell, Opcode::replace, {value});
  }

  [[nodiscard]] Scope scope_of(const Op& op) const {
    const Memory& memory = source[op.memory];
    if (memory.space == Space::shared) return Scope::block;
    // Other scalars of the word may be another block's.
    return is_narrow(memory) ? Scope::device : op.relaxed.value_or(Scope::device);
  }

  /// Locks are made of exchanges, so those order other accesses.
  Value update_in_order(const Op& op) {
    const Memory& memory = source[op.memory];
    const Values operands = map(source.data(op));
    if (memory.space == Space::local) {
      const Values subscript = map(source.subscript(op));
      const Value old = out.load(op.memory, subscript, op.immediate);
      out.store(op.memory, subscript, out.combine(op.combiner, old, operands), op.immediate);
      return old;
    }
    if (byte_size(memory.scalar) == 8 && !device_.has(Feature::int64_atomics) &&
        (is_integer(memory.scalar) || !is_native(op))) {
      refuse(source, op, fmt::format("updates {} atomically", name(memory.scalar)), Feature::int64_atomics);
    }
    const auto fence = [&] { out.emit(Opcode::fence, {}, {}, {.immediate = static_cast<std::int64_t>(scope_of(op))}); };
    const bool orders_others = is_exchange(op.combiner) && !op.relaxed;
    if (orders_others && op.combiner != Opcode::keep) fence();
    const Value old = update(op, operands);
    if (orders_others) fence();
    return old;
  }

  [[nodiscard]] bool is_native(const Op& op) const {
    return has_instruction(op.combiner, source[op.memory], device_) && !held_as_words_[op.memory.index];
  }

  Value update(const Op& op, const Values& operands) {
    const auto directly = [&] {
      const Cell own{source[op.memory].scalar, scope_of(op), op.memory, map(source.subscript(op)[0]), op.immediate};
      return Values{atomic(own, op.combiner, operands)};
    };
    const auto by_loop = [&] { return Values{compare_and_swap(locate(op), op.combiner, operands)}; };
    if (is_native(op)) {
      if (!must_guard_subnormals(source, source[op.memory], device_) || source[op.memory].space != Space::argument) {
        return directly()[0];
      }
      // That changes no sum unless the term added is tiny too.
      const Value size = out.apply(Opcode::abs, {operands[0]});
      return out.if_(out.apply(Opcode::lt, {size, out.real(Scalar::f32, 0x1p-100)}), by_loop, directly)[0];
    }
    if (!is_exchange(op.combiner) || is_narrow(source[op.memory])) return by_loop()[0];
    const Cell cell = locate(op);
    Values words;
    for (const Value operand : operands) words.push_back(put(cell, {}, operand));
    return take(cell, atomic(cell, op.combiner, words));
  }

  Value atomic(const Cell& cell, Opcode combiner, Values operands) {
    const Type type = out.function()[cell.memory].scalar;
    operands.push_back(cell.offset);
    const Attributes attributes{
        .immediate = cell.displacement, .memory = cell.memory, .combiner = combiner, .relaxed = cell.scope};
    return out.emit(Opcode::atomic, {&type, 1}, operands, attributes).result();
  }

  /// Compares bits, so that a NaN does not loop for ever. An update that changes nothing, as most of a running
  /// minimum's do, writes nothing.
  Value compare_and_swap(const Cell& cell, Opcode combiner, const Values& operands) {
    const Value first = atomic(cell, Opcode::keep, {out.integer(out.function()[cell.memory].scalar, 0)});
    if (combiner == Opcode::keep) return take(cell, first);
    const Values last = out.while_({first}, [&](const Values& seen) {
      const Value wanted = put(cell, seen[0], out.combine(combiner, take(cell, seen[0]), operands));
      out.exit(out.apply(Opcode::eq, {wanted, seen[0]}), seen);
      const Value found = atomic(cell, Opcode::replace_if, {wanted, seen[0]});
      out.exit(out.apply(Opcode::eq, {found, seen[0]}), seen);
      return Values{found};
    });
    return take(cell, last[0]);
  }

  Value take(const Cell& cell, Value word) {
    if (cell.shift) word = out.convert(out.apply(Opcode::shr, {word, cell.shift}), as_unsigned(cell.scalar));
    return is_float(cell.scalar) ? out.bit_cast(word, cell.scalar) : out.convert(word, cell.scalar);
  }

  /// The word with the scalar replaced.
  Value put(const Cell& cell, Value word, Value scalar) {
    const Scalar own = as_unsigned(cell.scalar);
    const Value bits = is_float(cell.scalar) ? out.bit_cast(scalar, own) : out.convert(scalar, own);
    if (!cell.shift) return bits;
    const auto placed = [&](Value field) {
      return out.apply(Opcode::shl, {out.convert(field, Scalar::u32), cell.shift});
    };
    const Value others = out.apply(Opcode::bit_and, {word, out.apply(Opcode::bit_not, {placed(out.integer(own, -1))})});
    return out.apply(Opcode::bit_or, {others, placed(bits)});
  }

  Cell locate(const Op& op) {
    using enum Opcode;
    const Memory& memory = source[op.memory];
    const Value offset = map(source.subscript(op)[0]);
    if (!is_narrow(memory)) return {memory.scalar, scope_of(op), words_of(op.memory), offset, op.immediate};

    const int size = byte_size(memory.scalar);
    const unsigned per_word = word_bytes / size;
    Value position = out.apply(add, offset, op.immediate + ((memory.byte_offset & (word_bytes - 1)) / size));
    if (memory.space == Space::argument && memory.alignment == 0) {
      const Value skew = out.apply(div, out.apply(bit_and, out.param(Scalar::u32, memory.slot), word_bytes - 1), size);
      position = out.apply(add, {position, out.convert(skew, out.type(position).scalar)});
    }
    const Value within = out.apply(bit_and, out.convert(position, Scalar::u32), per_word - 1);
    return {memory.scalar,
            scope_of(op),
            words_of(op.memory),
            out.apply(shr, position, std::countr_zero(per_word)),
            0,
            out.apply(mul, within, 8 * size)};
  }

  MemoryId words_of(MemoryId id) {
    MemoryId& words = words_[id.index];
    if (words) return words;
    Memory memory = source[id];
    if (is_narrow(memory) && memory.layout.is_static()) {
      const std::int64_t count = ((memory.layout.span() * byte_size(memory.scalar)) + word_bytes - 1) / word_bytes;
      memory.layout = Layout::row_major({&count, 1});
    }
    memory.scalar = is_narrow(memory) ? Scalar::u32 : as_unsigned(memory.scalar);
    memory.byte_offset &= -word_bytes;
    return words = out.add_memory(std::move(memory));
  }

  const Capabilities& device_;
  const std::vector<bool> held_as_words_;
  std::vector<MemoryId> words_;
};

}  // namespace

std::vector<bool> memories_held_as_words(const Function& function, const Capabilities& device) {
  std::vector<bool> held;
  held.reserve(function.memories.size());
  for (const Memory& memory : function.memories) held.push_back(lacks_storage(memory, device));
  function.walk(Function::body, [&](const Op& op) {
    if (op.code != Opcode::atomic) return;
    const Memory& memory = function[op.memory];
    const bool has_one_type = memory.space == Space::shared || memory.space == Space::frame;
    if (has_one_type && !has_instruction(op.combiner, memory, device)) held[op.memory.index] = true;
  });
  return held;
}

bool legalises_to_control_flow(const Function& function, const Op& op, const Capabilities& device) {
  if (!needs_polyfills(device) || !writes_memory(op)) return false;
  const Memory& memory = function[op.memory];
  if (info(op.code).effect != Effect::updates) return lacks_storage(memory, device);
  return !has_instruction(op.combiner, memory, device) || must_guard_subnormals(function, memory, device);
}

Function legalise_memory(const Function& function, const Capabilities& device) {
  return MemoryLegaliser(function, device).run();
}

}  // namespace raddle::passes
