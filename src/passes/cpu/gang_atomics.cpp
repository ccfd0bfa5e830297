#include "passes/cpu/gang_atomics.h"

#include <algorithm>
#include <numeric>

#include "passes/accumulators.h"
#include "passes/cpu/quads.h"

namespace raddle::passes {

using namespace ir;

Value GangAtomics::identity_of(const Update& update) {
  const Scalar type = out_.type(update.value).scalar;
  return out_.constant(type, identity(update.combiner, type));
}

Value GangAtomics::apply_scalar(const Update& update, Value offset, Value value, Value expected) {
  Values operands = expected ? Values{value, expected} : Values{value};
  if (!is_private(update.memory)) {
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
  } else if (offset.first && offset.stride == 1 && gang_.is_true(offset.guard) && is_private(update.memory)) {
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

std::vector<GangAtomics::QuadUpdate> GangAtomics::form_quads(std::vector<Update>& updates) {
  const auto base = [](const Update& update) {
    return std::tuple(update.memory.index, update.offset.all.index, update.combiner);
  };
  std::map<decltype(base(updates[0])), std::map<std::int64_t, Update>> groups;
  std::erase_if(updates, [&](const Update& update) {
    return is_private(update.memory) && gang_.width() >= quad_size &&
           groups[base(update)].try_emplace(update.displacement, update).second;
  });
  std::vector<QuadUpdate> quads;
  for (auto& [key, cells] : groups) {
    while (!cells.empty()) {
      const Update first = cells.begin()->second;
      const auto end = cells.lower_bound(first.displacement + quad_size);
      const auto count = std::distance(cells.begin(), end);
      // The identity can be added to the neighbours in a worker's own copy, which has room after its last cell.
      if (count < (out_.function()[first.memory].per_worker ? 2 : quad_size)) {
        updates.push_back(first);
        cells.erase(cells.begin());
        continue;
      }
      Quad components;
      components.fill(gang_.spread(identity_of(first)));
      for (auto cell = cells.begin(); cell != end; cell = cells.erase(cell)) {
        components[cell->first - first.displacement] = gang_.spread(cell->second.value);
      }
      const MemoryId values =
          out_.add_memory(Space::local, out_.type(first.value).scalar, std::int64_t{quad_size} * gang_.width());
      for (std::int64_t start = 0; const Value block : transpose_blocks(out_, components)) {
        out_.store_lanes(values, gang_.all_on(), out_.integer(Scalar::i32, 0), block, start);
        start += gang_.width();
      }
      quads.push_back({first, values});
    }
  }
  return quads;
}

void GangAtomics::apply_quad(const QuadUpdate& quad, Value offset, Value lane) {
  using enum Opcode;
  const Update& update = quad.first;
  const Value all = out_.boolean(true, quad_size);
  const Value block = out_.apply(mul, out_.apply(bit_and, lane, quad_size - 1), gang_.width());
  const Value terms =
      out_.load_lanes(quad.values, all, out_.apply(add, {block, out_.apply(bit_and, lane, -quad_size)}));
  const Value old = out_.load_lanes(update.memory, all, offset, update.displacement);
  out_.store_lanes(update.memory, all, offset, out_.apply(update.combiner, {old, terms}), update.displacement);
}

bool GangAtomics::try_queuing(const Update& update, Value mask) {
  if (queue_ || !gang_.is_true(mask) || !is_private(update.memory)) return false;
  if (!UpdateQueue::pays(out_.function(), update.offset.all)) return false;
  queue_.emplace(out_, gang_, update.offset.all, update.value,
                 [this, update](Value offset, Value value) { apply_scalar(update, offset, value); });
  return true;
}

void GangAtomics::accumulate_by_lane(std::vector<Update> updates, Value mask) {
  if (updates.empty() || (updates.size() == 1 && try_queuing(updates[0], mask))) return;
  const std::vector<QuadUpdate> quads = form_quads(updates);
  const bool is_unrolled = quads.size() + updates.size() == 1 && gang_.is_true(mask);
  std::map<std::uint32_t, MemoryId> spilled;
  const auto spill = [&](Value value) {
    if (is_unrolled || !out_.type(value).is_vector() || spilled.contains(value.index)) return;
    spilled[value.index] = gang_.spill(value);
  };
  for (const QuadUpdate& quad : quads) spill(quad.first.offset.all);
  for (const Update& update : updates) {
    spill(update.offset.all);
    spill(update.value);
  }
  gang_.for_each_lane(mask, is_unrolled, [&](Value lane) {
    const auto at_lane = [&](Value value) {
      if (!out_.type(value).is_vector()) return value;
      const std::optional<Bits> known = out_.function().constant(lane);
      return known ? out_.extract(value, static_cast<int>(*known)) : out_.load(spilled.at(value.index), {&lane, 1});
    };
    for (const QuadUpdate& quad : quads) apply_quad(quad, at_lane(quad.first.offset.all), lane);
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
  if (queue_) queue_->flush();
  for (const auto& entry : accumulators_) {
    const Update& update = entry.second.update;
    const Value total = out_.reduce(update.combiner, gang_.load_all(entry.second.lanes));
    out_.if_(differs_from_identity(out_, update.combiner, total),
             [&] { apply_scalar(update, update.offset.all, total); });
  }
}

}  // namespace raddle::passes
