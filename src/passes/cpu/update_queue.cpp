#include "passes/cpu/update_queue.h"

#include <algorithm>

#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

/// A power of two, and no less than the widest gang, so that gangs fill it exactly.
constexpr int capacity = 256;
constexpr int updates_a_turn = 8;

}  // namespace

bool UpdateQueue::pays(const Function& function, Value offset) {
  constexpr std::size_t most_searched = 64;
  Values sources{offset};
  for (std::size_t next = 0; next < std::min(sources.size(), most_searched); ++next) {
    const ValueInfo& source = function[sources[next]];
    if (!source.type.is_vector()) continue;
    if (is_float(source.type.scalar)) return true;
    if (!source.op || touches_memory(function[source.op])) continue;
    for (const Value operand : function.operands(function[source.op])) sources.push_back(operand);
  }
  return false;
}

UpdateQueue::UpdateQueue(Builder& out, Gang& gang, Value offset, Value value, Apply apply)
    : out_(out), apply_(std::move(apply)), length_(out.add_memory(Space::local, Scalar::i32, 1)) {
  const Value zero = out.integer(Scalar::i32, 0);
  {
    const Builder::AtDepth at_start(out, 0);
    out.store(length_, {&zero, 1}, zero);
  }
  const Value start = out.load(length_, {&zero, 1});
  const auto queue = [&](Value operand) {
    const MemoryId memory = out.add_memory(Space::local, out.type(operand).scalar, capacity);
    out.store_lanes(memory, gang.all_on(), start, gang.spread(operand));
    return memory;
  };
  offsets_ = queue(offset);
  if (out.type(value).is_vector() || out.depth(value) > 0) {
    values_ = queue(value);
  } else {
    only_value_ = value;
  }
  const Value length = out.apply(bit_and, out.apply(add, start, gang.width()), capacity - 1);
  out.store(length_, {&zero, 1}, length);
  out.if_(out.apply(eq, length, 0), [&] {
    out.for_(zero, out.integer(Scalar::i32, capacity / updates_a_turn), [&](Value turn) {
      const Value first = out.apply(mul, turn, updates_a_turn);
      for (int step = 0; step < updates_a_turn; ++step) apply_at(out.apply(add, first, step));
    });
  });
}

void UpdateQueue::flush() {
  const Value zero = out_.integer(Scalar::i32, 0);
  out_.for_(zero, out_.load(length_, {&zero, 1}), [&](Value place) { apply_at(place); });
}

void UpdateQueue::apply_at(Value place) {
  const Value offset = out_.load(offsets_, {&place, 1});
  apply_(offset, values_ ? out_.load(values_, {&place, 1}) : only_value_);
}

}  // namespace raddle::passes
