// A task's functions and their control flow.
#include "codegen/spirv/emit_task.h"

#include <algorithm>
#include <utility>

#include "codegen/spirv/memories.h"
#include "passes/cost.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;

bool involves_subgroup(const ir::Op& op) {
  constexpr std::array codes{Opcode::subgroup_shuffle, Opcode::subgroup_ballot, Opcode::subgroup_wait,
                             Opcode::subgroup_xor,     Opcode::subgroup_mask,   Opcode::tile_load,
                             Opcode::tile_store};
  return std::ranges::find(codes, op.code) != codes.end();
}

/// A hint for an innermost counted loop. Unrolled whole, a short one indexes local arrays by constants, and they can
/// live in registers. A long one with a light body keeps more loads in flight.
Words unrolling(const ir::Function& source, const ir::Op& loop) {
  using spv::LoopControlMask;
  constexpr double whole_cost = 400;
  constexpr double light_cost = 60;
  constexpr int turns_at_once = 4;
  const auto is_control = [&](ir::OpId id) { return ir::info(source[id].code).effect == ir::Effect::controls; };
  if (loop.code != Opcode::for_ || std::ranges::any_of(source[loop.regions[0]].ops, is_control)) {
    return {LoopControlMask::MaskNone};
  }
  const double cost = passes::estimate_cost(source, loop.regions[0]);
  const bool is_counted = source.constant(source.operand(loop, 0)) && source.constant(source.operand(loop, 1));
  if (is_counted && cost * passes::estimate_turns(source, loop) <= whole_cost) return {LoopControlMask::Unroll};
  return cost <= light_cost ? Words{LoopControlMask::PartialCount, turns_at_once} : Words{LoopControlMask::MaskNone};
}

/// A block that several others lead to, each bringing the lanes of some values.
struct Join {
  struct Arrival {
    Id block;
    Ids lanes;
  };
  Id label;
  std::vector<Arrival> arrivals;
};

class TaskEmitter : Emission {
 public:
  TaskEmitter(const ir::Function& task, const runtime::LaunchShape& shape, const Capabilities& device)
      : Emission(task, device, shape.block_size), shape_(shape), memories_(*this) {}

  TaskCode run() {
    for (const auto& [number, op] : source.routines()) routines_[number] = module.fresh_id();
    for (const auto& [number, op] : source.routines()) emit_function(routines_.at(number), op->regions[0]);
    const Id entry = module.fresh_id();
    emit_function(entry, ir::Function::body);
    module.set_mode(spv::ExecutionMode::LocalSize, {block_size, 1, 1});
    return {{.shape = shape_,
             .code = module.finish(entry),
             .symbol = Module::entry_name,
             .parameter_slots = parameter_slots(),
             .read_slots = memories_.read_slots(),
             .written_slots = memories_.written_slots()},
            memories_.local_bytes()};
  }

 private:
  Ids lane_types(std::span<const ir::Value> values) {
    Ids types;
    for (const ir::Value value : values) types.insert(types.end(), source.type(value).lanes, type(source.type(value)));
    return types;
  }

  /// Defines the values from what `make` gives for the type of each lane, in order.
  void define_each(std::span<const ir::Value> values, const std::function<Id(Id type)>& make) {
    for (const ir::Value value : values) {
      Ids made(source.type(value).lanes);
      for (Id& lane : made) lane = make(type(source.type(value)));
      define(value, std::move(made));
    }
  }

  Id return_type(std::span<const ir::Value> results) {
    return results.empty() ? module.type(OpTypeVoid) : module.type(OpTypeStruct, joined({}, lane_types(results)));
  }

  void emit_function(Id id, ir::RegionId region) {
    const ir::Region& body = source[region];
    begin_function();
    memories_.begin_function();
    const Id returned = return_type(body.yields);
    Code header;
    header.add(OpFunction, {returned, id, spv::FunctionControlMask::MaskNone,
                            module.type(OpTypeFunction, joined({returned}, lane_types(body.arguments)))});
    define_each(body.arguments, [&](Id type) {
      const Id parameter = module.fresh_id();
      header.add(OpFunctionParameter, {type, parameter});
      return parameter;
    });
    emit_region(region);
    if (region == ir::Function::body && !device.has(Feature::unbounded_loops)) emit_loop_probe(*this);
    if (body.yields.empty()) {
      code.add(OpReturn);
    } else {
      code.add(OpReturnValue, {emit(OpCompositeConstruct, returned, joined({}, lanes(body.yields)))});
    }
    end_function(std::move(header));
  }

  void emit_call(const ir::Op& op) {
    const ir::Values results = op.results();
    const Words operands = joined({routines_.at(op.immediate)}, lanes(source.operands(op)));
    const Id all = emit(OpFunctionCall, return_type(results), operands);
    int member = 0;
    define_each(results, [&](Id type) { return emit(OpCompositeExtract, type, {all, member++}); });
  }

  void emit_region(ir::RegionId region) {
    for (const ir::OpId id : source[region].ops) emit_op(source[id]);
  }

  void emit_op(const ir::Op& op) {
    if (ir::is_lanewise(op.code)) return emit_lanewise(*this, op);
    switch (op.code) {
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic:
      case Opcode::load_lanes:
      case Opcode::store_lanes:
        return emit_access(*this, memories_, op);
      case Opcode::splat:
        return define(op.result(), Ids(source.type(op.result()).lanes, operand(op, 0)));
      case Opcode::extract:
        return define(op.result(), lanes(source.operand(op, 0))[op.immediate]);
      case Opcode::shuffle:
        return emit_shuffle(op);
      case Opcode::if_:
        return emit_if(op);
      case Opcode::for_:
      case Opcode::while_:
        return emit_loop(op);
      case Opcode::exit:
        return leave_loop_if(operand(op, 0), source.operands(op).subspan(1));
      case Opcode::routine:
        return;
      case Opcode::call:
        return emit_call(op);
      case Opcode::tile_fill:
      case Opcode::tile_load:
      case Opcode::tile_store:
      case Opcode::tile_multiply:
        return emit_tile_op(*this, memories_, op);
      default:
        return emit_thread_op(*this, op, numbers_threads_by_subgroup_);
    }
  }

  void emit_shuffle(const ir::Op& op) {
    const Ids both = lanes(source.operands(op));
    Ids picked;
    for (const int lane : source.patterns[op.immediate]) picked.push_back(both[std::max(lane, 0)]);
    define(op.result(), std::move(picked));
  }

  /// NVIDIA's driver may drop the last turn of a loop that counts up to 0.
  Id end_of(const ir::Op& loop) {
    const ir::Value end = source.operand(loop, 1);
    const bool ends_on_zero = source.constant(end) == 1 && !source[source.operand(loop, 0)].range.is_non_negative();
    return ends_on_zero ? opaque(source.type(end).scalar, (*this)[end]) : (*this)[end];
  }

  /// NVIDIA's driver crashes on a loop that carries a flag and sets it to the same value each turn. So each flag is
  /// made to seem to depend on the last.
  Ids next_turn(const ir::Op& loop) {
    const ir::Region& body = source[loop.regions[0]];
    Ids next = lanes(body.yields);
    std::size_t lane = 0;
    for (const ir::Value carried : source.carried(loop)) {
      for (const Id last : lanes(carried)) {
        Id& value = next[lane++];
        if (source.type(carried).scalar != Scalar::u1) continue;
        const Id never = emit(OpINotEqual, Scalar::u1, {opaque_zero(), word(0)});
        value = emit(OpLogicalNotEqual, Scalar::u1, {value, emit(OpLogicalAnd, Scalar::u1, {last, never})});
      }
    }
    return next;
  }

  /// The join's label, for the branch that will end the current block.
  Id lead_to(Join& join, std::span<const ir::Value> values) {
    join.arrivals.push_back({current_block(), lanes(values)});
    return join.label;
  }

  void enter(const Join& join, const ir::Values& values) {
    begin_block(join.label);
    std::size_t lane = 0;
    define_each(values, [&](Id type) {
      Words sources;
      for (const Join::Arrival& arrival : join.arrivals)
        sources.insert(sources.end(), {arrival.lanes[lane], arrival.block});
      ++lane;
      return emit(OpPhi, type, sources);
    });
  }

  void emit_if(const ir::Op& op) {
    Join after{module.fresh_id()};
    const std::array branches{module.fresh_id(), module.fresh_id()};
    code.add(OpSelectionMerge, {after.label, spv::SelectionControlMask::MaskNone});
    code.add(OpBranchConditional, {operand(op, 0), branches[0], branches[1]});
    for (std::size_t side = 0; side < 2; ++side) {
      begin_block(branches[side]);
      emit_region(op.regions[side]);
      code.add(OpBranch, {lead_to(after, source[op.regions[side]].yields)});
    }
    enter(after, op.results());
  }

  void emit_loop(const ir::Op& op) {
    const ir::Region& body = source[op.regions[0]];
    const bool counts = op.code == Opcode::for_;
    const Scalar counter = counts ? source.type(body.arguments[0]).scalar : Scalar::i32;
    Ids initial = lanes(source.operands(op).last(op.result_count));
    if (counts) initial.insert(initial.begin(), operand(op, 0));
    const Id before = current_block();
    const Id head = module.fresh_id();
    const Id latch = module.fresh_id();
    Join after{module.fresh_id()};
    code.add(OpBranch, {head});

    // What the phis take from the latch is filled in once it is known.
    begin_block(head);
    std::vector<std::size_t> gaps;
    define_each(body.arguments, [&](Id type) {
      const Id phi = emit(OpPhi, type, {initial[gaps.size()], before, 0, latch});
      gaps.push_back(code.words.size() - 2);
      return phi;
    });
    const Id first = module.fresh_id();
    code.add(OpLoopMerge, joined({after.label, latch}, unrolling(source, op)));
    code.add(OpBranch, {first});

    begin_block(first);
    Join* outer = std::exchange(after_loop_, &after);
    const Id index = counts ? (*this)[body.arguments[0]] : 0;
    if (counts) leave_loop_if(emit(OpSGreaterThanEqual, Scalar::u1, {index, end_of(op)}), source.carried(op));
    emit_region(op.regions[0]);
    // What follows an endless loop must still seem reachable.
    if (after.arrivals.empty()) leave_loop_if(constant(Scalar::u1, 0), source.carried(op));
    after_loop_ = outer;
    code.add(OpBranch, {latch});

    begin_block(latch);
    Ids next = next_turn(op);
    if (counts) next.insert(next.begin(), emit(OpIAdd, counter, {index, integer(counter, 1)}));
    for (std::size_t k = 0; k < gaps.size(); ++k) code.words[gaps[k]] = next[k];
    code.add(OpBranch, {head});
    enter(after, op.results());
  }

  void leave_loop_if(Id condition, std::span<const ir::Value> results) {
    const Id rest = module.fresh_id();
    code.add(OpBranchConditional, {condition, lead_to(*after_loop_, results), rest});
    begin_block(rest);
  }

  const runtime::LaunchShape& shape_;
  Memories memories_;
  const bool numbers_threads_by_subgroup_ =
      block_size % device.subgroup_size == 0 && std::ranges::any_of(source.ops, involves_subgroup);
  std::map<std::int64_t, Id> routines_;
  Join* after_loop_ = nullptr;
};

}  // namespace

TaskCode emit_task(const ir::Function& task, const runtime::LaunchShape& shape, const Capabilities& device) {
  return TaskEmitter(task, shape, device).run();
}

}  // namespace raddle::codegen::spirv
