#include "passes/cpu/gang_atomics.h"

#include <numeric>

#include "passes/accumulators.h"

namespace raddle::passes {

using namespace ir;

Value GangAtomics::identity_of(const Update& update) {
  const Scalar type = out_.type(update.value).scalar;
  return out_.constant(type, identity(update.combiner, type));
}

Value GangAtomics::apply_scalar(const Update& update, Value offset, Value value, Value expected) {
  Values operands = expected ? Values{value, expected} : Values{value};
  if (!is_alone_ && !out_.function()[update.memory].per_worker) {
    operands.push_back(offset);
    const Type type = out_.type(value);
    return out_.emit(Opcode::atomic, {&type, 1}, operands, {update.displacement, update.memory, update.combiner})
        .result();
  }
  const Value old = out_.load(update.memory, {&offset, 1}, update.displacement);
  out_.store(update.memory, {&offset, 1}, out_.combine(update.combiner, old, operands), update.displacement);
  return old;
}

Value GangAtomics::apply(const Update& update, Value mask) {
  const bool counts = update.combiner == Opcode::add && is_integer(out_.type(update.value).scalar);
  if (counts && gang_.is_uniform(update.offset)) return reserve(update, mask);
  const MemoryId offsets = gang_.spill(update.offset.all);
  const MemoryId values = gang_.spill(update.value);
  const MemoryId expectations = update.expected ? gang_.spill(update.expected) : MemoryId{};
  gang_.for_each_lane(mask, false, [&](Value lane) {
    const auto at_lane = [&](MemoryId memory) { return memory ? out_.load(memory, {&lane, 1}) : Value{}; };
    const auto [offset, value, expected] = std::array{at_lane(offsets), at_lane(values), at_lane(expectations)};
    out_.store(values, {&lane, 1}, apply_scalar(update, offset, value, expected));
  });
  return gang_.load_all(values);
}

// Lanes that add to one counter, as when appending to a list, share one atomic and split its range by a prefix sum.
Value GangAtomics::reserve(const Update& update, Value mask) {
  const int width = gang_.width();
  const Value zeros = gang_.spread(identity_of(update));
  const Value amounts = out_.select(mask, gang_.spread(update.value), zeros);
  Value sums = amounts;
  for (int distance = 1; distance < width; distance *= 2) {
    std::vector<int> earlier(width);
    std::iota(earlier.begin(), earlier.end(), width - distance);
    sums = out_.apply(Opcode::add, {sums, out_.shuffle(zeros, sums, std::move(earlier))});
  }
  const Value start = apply_scalar(update, update.offset.all, out_.extract(sums, width - 1));
  return out_.apply(Opcode::add, {start, out_.apply(Opcode::sub, {sums, amounts})});
}

bool GangAtomics::try_accumulate(const Update& update, Value mask) {
  const Lanes& offset = update.offset;
  if (gang_.is_uniform(offset)) {
    accumulate_at_one_address(update, mask);
  } else if (offset.first && offset.stride == 1 && gang_.is_true(offset.guard) &&
             (is_alone_ || out_.function()[update.memory].per_worker)) {
    const Value old = out_.load_lanes(update.memory, mask, offset.first, update.displacement);
    const Value combined = out_.apply(update.combiner, {old, update.value});
    out_.store_lanes(update.memory, mask, offset.first, combined, update.displacement);
  } else {
    return false;
  }
  return true;
}

void GangAtomics::accumulate_at_one_address(const Update& update, Value mask) {
  if (out_.depth(update.offset.all) == 0) return collect(update, mask);
  const Value lanes = gang_.spread(out_.select(mask, update.value, identity_of(update)));
  apply_scalar(update, update.offset.all, out_.reduce(update.combiner, lanes));
}

void GangAtomics::accumulate_by_lane(const std::vector<Update>& updates, Value mask) {
  if (updates.empty()) return;
  std::map<std::uint32_t, MemoryId> spilled;
  for (const Update& update : updates) {
    for (const Value value : {update.offset.all, update.value}) {
      if (out_.type(value).is_vector() && !spilled.contains(value.index)) spilled[value.index] = gang_.spill(value);
    }
  }
  gang_.for_each_lane(mask, updates.size() == 1, [&](Value lane) {
    const auto at_lane = [&](Value value) {
      return out_.type(value).is_vector() ? out_.load(spilled[value.index], {&lane, 1}) : value;
    };
    for (const Update& update : updates) {
      const Value offset = at_lane(update.offset.all);
      apply_scalar(update, offset, at_lane(update.value));
    }
  });
}

void GangAtomics::collect(const Update& update, Value mask) {
  Accumulator& accumulator = accumulators_[{update.memory.index, update.offset.all.index, update.displacement}];
  if (!accumulator.lanes) {
    const Builder::AtDepth at_start(out_, 0);
    accumulator = {gang_.spill(identity_of(update)), update};
  }
  const Value old = gang_.load_all(accumulator.lanes);
  gang_.store_all(accumulator.lanes, out_.select(mask, out_.apply(update.combiner, {old, update.value}), old));
}

void GangAtomics::flush_accumulators() {
  for (const auto& entry : accumulators_) {
    const Update& update = entry.second.update;
    const Value total = out_.reduce(update.combiner, gang_.load_all(entry.second.lanes));
    out_.if_(differs_from_identity(out_, update.combiner, total),
             [&] { apply_scalar(update, update.offset.all, total); });
  }
}

}  // namespace raddle::passes
