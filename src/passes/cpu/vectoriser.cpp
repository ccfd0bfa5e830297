#include "passes/cpu/vectoriser.h"

#include <algorithm>

#include "core/cache_line.h"
#include "passes/affine.h"
#include "passes/cost.h"
#include "passes/cpu/gang_shuffle.h"

namespace raddle::passes {

using namespace ir;

namespace {

/// Whether to run the branch without asking if any lane takes it. The answer would often be mispredicted.
bool is_cheaper_than_a_test(const Function& function, RegionId branch) {
  constexpr int cost_of_a_test = 8;
  const auto is_pure = [&](OpId id) { return info(function[id].code).effect == Effect::pure; };
  return std::ranges::all_of(function[branch].ops, is_pure) && estimate_cost(function, branch) <= cost_of_a_test;
}

/// Whether each lane of a gather or a scatter costs more than the scalar access. In an inner loop, scalar code streams
/// along one row where a gang jumps among many. But lanes that chase indices hide each other's misses.
bool is_dearer_on_lanes(const Function& function, const Op& access, const Op* inner_loop, bool diverges) {
  if (inner_loop == nullptr || function[access.memory].space == Space::local) return false;
  // Scalar code would wait on the arithmetic of a filter or a solve, however fast its accesses.
  const auto is_real = [&](Value carried) { return is_float(function.type(carried).scalar); };
  if (!diverges && std::ranges::any_of(function.carried(*inner_loop), is_real)) return false;
  if (access.code == Opcode::store) return true;
  if (inner_loop->code != Opcode::for_) return false;
  const std::int64_t step =
      step_of(function, function.subscript(access)[0], function[inner_loop->regions[0]].arguments[0]);
  return step != 0 && std::abs(step) * byte_size(function[access.memory].scalar) < cache_line_bytes;
}

}  // namespace

Vectoriser::Vectoriser(const Function& source, std::span<const GangBody> bodies, int width, const Target& target,
                       Builder& out, ValueMap outer)
    : source_(source),
      out_(out),
      outer_(std::move(outer)),
      effects_(source),
      divergence_(source, bodies),
      groups_(source, effects_),
      gang_(out, width),
      memory_(out, gang_, target.has_fast_gather),
      atomics_(out, gang_, target.workers == 1),
      lanes_(source.values.size()),
      lane_cost_(source.ops.size()) {}

Values Vectoriser::emit_gang(const GangBody& body, const Values& arguments, Value mask) {
  body_ = body;
  const Region& region = source_[body.region];
  bind(region.arguments, arguments);
  lanes_[region.arguments[body.lane_axis].index] = gang_.strided(arguments[body.lane_axis], 1);
  emit_region(body.region, mask);
  return values(region.yields, region.yields);
}

Lanes Vectoriser::lanes(Value old) { return lanes_[old.index].all ? lanes_[old.index] : gang_.plain(outer_(old)); }

Values Vectoriser::values(std::span<const Value> old, std::span<const Value> like) {
  Values all;
  for (std::size_t k = 0; k < old.size(); ++k) {
    all.push_back(divergence_.varies(like[k]) ? gang_.spread(lanes(old[k]).all) : lanes(old[k]).all);
  }
  return all;
}

void Vectoriser::bind(std::span<const Value> old, std::span<const Value> values) {
  for (std::size_t k = 0; k < old.size(); ++k) lanes_[old[k].index] = gang_.plain(values[k]);
}

Value Vectoriser::emit_region(RegionId region, Value mask) {
  const Value outer_mask = std::exchange(mask_, mask);
  std::vector<Update> outer_updates = std::exchange(postponed_, {});
  for (const OpId id : source_[region].ops) {
    out_.location = source_[id].location;
    emit(source_[id]);
  }
  flush_updates();
  postponed_ = std::move(outer_updates);
  return std::exchange(mask_, outer_mask);
}

void Vectoriser::emit(const Op& op) {
  switch (op.code) {
    case Opcode::if_:
      return emit_if(op);
    case Opcode::for_:
    case Opcode::while_:
      return emit_loop(op);
    case Opcode::exit:
      return emit_exit(op);
    case Opcode::load:
    case Opcode::store:
      if (const AccessGroups::Group* group = groups_.made_at(op)) emit_group(*group);
      return;
    case Opcode::atomic:
      lane_cost_[&op - source_.ops.data()] = 1;
      lanes_[op.result().index] = gang_.plain(atomics_.apply(update(op), mask_));
      return;
    case Opcode::accumulate:
      if (atomics_.try_accumulate(update(op), mask_)) return;
      lane_cost_[&op - source_.ops.data()] = 1;
      return postponed_.push_back(update(op));
    case Opcode::call:
    case Opcode::external:
      return emit_external(op);
    case Opcode::fence:
      out_.emit(op.code, {}, {}, op);
      return;
    case Opcode::subgroup_wait:
      return;
    case Opcode::subgroup_ballot:
    case Opcode::subgroup_shuffle:
      lanes_[op.result().index] = gang_.plain(emit_exchange(op));
      return;
    case Opcode::worker_index:
      lanes_[op.result().index] = gang_.plain(out_.pure(op.code, Scalar::i32));
      return;
    default:
      break;
  }
  std::vector<Lanes> operands;
  for (const Value operand : source_.operands(op)) operands.push_back(lanes(operand));
  lanes_[op.result().index] = gang_.apply(op.code, source_.type(op.result()).scalar, operands);
}

void Vectoriser::emit_if(const Op& op) {
  const Value condition = lanes(source_.operand(op, 0)).all;
  const Values results = op.results();
  const auto branch = [&](int number, Value mask) {
    emit_region(op.regions[number], mask);
    return values(source_[op.regions[number]].yields, results);
  };
  if (!out_.type(condition).is_vector()) {
    return bind(results, out_.if_(condition, [&] { return branch(0, mask_); }, [&] { return branch(1, mask_); }));
  }

  const auto masked_branch = [&](int number, Value taken) {
    const Value mask = out_.apply(Opcode::bit_and, {mask_, taken});
    if (is_cheaper_than_a_test(source_, op.regions[number])) return branch(number, mask);
    const auto nothing = [&] {
      Values zeros;
      for (const Value result : results)
        zeros.push_back(out_.constant({source_.type(result).scalar, gang_.width()}, 0));
      return zeros;
    };
    return out_.if_(gang_.any(mask), [&] { return branch(number, mask); }, nothing);
  };
  Values joined = masked_branch(0, condition);
  const Values others = masked_branch(1, out_.apply(Opcode::bit_not, {condition}));
  for (std::size_t k = 0; k < joined.size(); ++k) joined[k] = out_.select(condition, joined[k], others[k]);
  bind(results, joined);
}

void Vectoriser::emit_loop(const Op& op) {
  const Op* outer = std::exchange(loop_, &op);
  DivergentLoop* outer_divergent = std::exchange(divergent_, nullptr);
  if (divergence_.diverges(op)) {
    emit_divergent_loop(op);
  } else {
    const std::span<const Value> carried = source_.carried(op);
    const auto turn = [&](const Values& arguments) {
      bind(carried, arguments);
      emit_region(op.regions[0], mask_);
      return values(source_[op.regions[0]].yields, carried);
    };
    const auto counted_turn = [&](Value index, const Values& arguments) {
      lanes_[source_[op.regions[0]].arguments[0].index] = gang_.plain(index);
      return turn(arguments);
    };
    const auto bound = [&](int number) { return lanes(source_.operand(op, number)).all; };
    const Values initial = values(source_.operands(op).last(op.result_count), carried);
    bind(op.results(),
         op.code == Opcode::while_ ? out_.while_(initial, turn) : out_.for_(bound(0), bound(1), initial, counted_turn));
  }
  loop_ = outer;
  divergent_ = outer_divergent;
}

// The new loop carries the mask, then the old loop's values, then their copies from when each lane left. Idle lanes go
// on computing nonsense in the first set, which saves a blend on the critical path of every turn.
void Vectoriser::emit_divergent_loop(const Op& op) {
  const std::span<const Value> carried = source_.carried(op);
  const Region& body = source_[op.regions[0]];
  const bool is_counted = op.code == Opcode::for_;
  const Lanes begin = is_counted ? lanes(source_.operand(op, 0)) : Lanes{};
  const Lanes end = is_counted ? lanes(source_.operand(op, 1)) : Lanes{};

  DivergentLoop loop{values(source_.operands(op).last(op.result_count), carried), {}};
  for (const Value value : loop.carried) loop.results.push_back(gang_.spread(value));
  if (is_counted) loop.carried.push_back(out_.integer(out_.type(begin.all).scalar, 0));
  const std::size_t carried_count = loop.carried.size();
  divergent_ = &loop;

  const Value outer_mask = mask_;
  const Values last_state = out_.while_(loop_state(), [&](const Values& state) {
    const auto results = state.begin() + 1 + static_cast<std::ptrdiff_t>(carried_count);
    mask_ = state[0];
    loop = {{state.begin() + 1, results}, {results, state.end()}};
    bind(carried, loop.carried);
    Value turns;
    if (is_counted) {
      turns = loop.carried.back();
      const Lanes index = gang_.apply(Opcode::add, out_.type(turns).scalar, std::array{begin, gang_.plain(turns)});
      lanes_[body.arguments[0].index] = index;
      leave(out_.apply(Opcode::le, {end.all, index.all}), loop.carried);
    }
    mask_ = emit_region(op.regions[0], mask_);
    loop.carried = values(body.yields, carried);
    if (is_counted) loop.carried.push_back(out_.apply(Opcode::add, turns, 1));
    return loop_state();
  });
  mask_ = outer_mask;
  bind(op.results(), std::span(last_state).last(op.result_count));
}

Values Vectoriser::loop_state() const {
  Values state{mask_};
  state.insert(state.end(), divergent_->carried.begin(), divergent_->carried.end());
  state.insert(state.end(), divergent_->results.begin(), divergent_->results.end());
  return state;
}

void Vectoriser::emit_exit(const Op& op) {
  flush_updates();
  const Value condition = lanes(source_.operand(op, 0)).all;
  const Values results = values(source_.operands(op).subspan(1), source_.carried(*loop_));
  if (divergent_ != nullptr) return leave(condition, results);
  out_.exit(condition, results);
}

void Vectoriser::leave(Value condition, const Values& results) {
  // The lanes that stay will overwrite theirs later, so the blend need not wait for the condition.
  Values& kept = divergent_->results;
  for (std::size_t k = 0; k < kept.size(); ++k) kept[k] = out_.select(mask_, results[k], kept[k]);
  if (!out_.type(condition).is_vector()) return out_.exit(condition, loop_state());
  mask_ = out_.apply(Opcode::bit_and, {mask_, out_.apply(Opcode::bit_not, {condition})});
  out_.exit(out_.apply(Opcode::bit_not, {gang_.any(mask_)}), loop_state());
}

void Vectoriser::emit_external(const Op& op) {
  lane_cost_[&op - source_.ops.data()] = 1;
  std::vector<MemoryId> arguments;
  for (const Value operand : source_.operands(op)) arguments.push_back(gang_.spill(lanes(operand).all));
  std::vector<Type> types;
  std::vector<MemoryId> results;
  for (const Value result : op.results()) {
    types.push_back(source_.type(result));
    results.push_back(gang_.spill(out_.constant(types.back(), 0)));
  }
  gang_.for_each_lane(mask_, false, [&](Value lane) {
    Values operands;
    for (const MemoryId argument : arguments) operands.push_back(out_.load(argument, {&lane, 1}));
    const Values called = out_.emit(op.code, types, operands, op).results();
    for (std::size_t k = 0; k < called.size(); ++k) out_.store(results[k], {&lane, 1}, called[k]);
  });
  for (std::uint32_t k = 0; k < op.result_count; ++k)
    lanes_[op.result(k).index] = gang_.plain(gang_.load_all(results[k]));
}

Value Vectoriser::emit_exchange(const Op& op) {
  const Value value = lanes(source_.operand(op, 0)).all;
  if (op.code == Opcode::subgroup_ballot) {
    const Value votes = out_.apply(Opcode::bit_and, {mask_, value});
    return out_.pure(Opcode::mask_bits, Scalar::u64, {&votes, 1});
  }
  const Value from = lanes(source_.operand(op, 1)).all;
  if (out_.type(value).is_vector() && out_.type(from).is_vector()) {
    if (auto pattern = shuffle_pattern(source_, body_, op, gang_.width())) return out_.shuffle(value, value, *pattern);
  }
  return shuffle_lanes(out_, gang_, value, from);
}

void Vectoriser::emit_group(const AccessGroups::Group& group) {
  const Op& leader = *group.front();
  GangAccess access{leader.memory, lanes(source_.subscript(leader)[0]), mask_};
  std::int64_t scale = 1;
  if (source_[leader.memory].space == Space::local) {
    scale = gang_.width();
    const Lanes width = gang_.plain(out_.integer(Scalar::i32, scale));
    const Lanes row = gang_.apply(Opcode::mul, Scalar::i32, std::array{access.offset, width});
    access.offset =
        gang_.apply(Opcode::add, Scalar::i32, std::array{row, gang_.strided(out_.integer(Scalar::i32, 0), 1)});
  }

  GangMemory::Cells cells;
  for (const Op* op : group) {
    cells[op->immediate * scale] = op->code == Opcode::store ? lanes(source_.operand(*op, 0)).all : Value{};
    if (GangMemory::is_scattered(access.offset))
      lane_cost_[op - source_.ops.data()] = is_dearer_on_lanes(source_, *op, loop_, divergent_ != nullptr) ? 2 : 1;
  }
  if (leader.code == Opcode::store) return memory_.store(access, cells);
  memory_.load(access, cells);
  for (const Op* op : group) lanes_[op->result().index] = gang_.plain(cells[op->immediate * scale]);
}

Update Vectoriser::update(const Op& op) {
  const std::span<const Value> data = source_.data(op);
  return {op.memory,    op.combiner,        lanes(source_.subscript(op)[0]),
          op.immediate, lanes(data[0]).all, data.size() > 1 ? lanes(data[1]).all : Value{}};
}

void Vectoriser::flush_updates() { atomics_.accumulate_by_lane(std::exchange(postponed_, {}), mask_); }

bool Vectoriser::goes_by_lane(RegionId body) const {
  bool found = false;
  source_.walk(body, [&](const Op& op) { found |= goes_by_lane(op); });
  return found;
}

double Vectoriser::gang_cost(RegionId body) const {
  const auto weigh = [&](const Op& op) {
    return info(op.code).cost * std::max(lane_cost_[&op - source_.ops.data()] * gang_.width(), 1);
  };
  // A divergent loop runs as long as its slowest lane.
  constexpr double idle_share = 0.7;
  return estimate(source_, body, [&](const Op& op) {
    if (!op.is_loop() || !divergence_.diverges(op)) return static_cast<double>(weigh(op));
    return idle_share * estimate_turns(source_, op) * estimate(source_, op.regions[0], weigh);
  });
}

}  // namespace raddle::passes
