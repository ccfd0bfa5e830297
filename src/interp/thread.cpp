#include "interp/thread.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "passes/blocks/block_ops.h"

namespace raddle::interp {
namespace {

using ir::Op;
using ir::Value;

[[noreturn]] void refuse(const Op& op) {
  throw Error(ErrorKind::internal, fmt::format("the interpreter cannot run `{}`", name(op.code)));
}

Bits combine(const Op& op, Scalar type, Bits a, Bits b) { return ir::evaluate(op.combiner, type, std::array{a, b}); }

}  // namespace

Thread::Thread(const ir::Function& function, std::span<const Bits> slots, bool frame_is_placed)
    : storage(function, slots, frame_is_placed), function_(function), routines_(function.routines()) {
  for (const ir::ValueInfo& value : function.values) {
    first_lanes_.push_back(registers_.size());
    registers_.resize(registers_.size() + value.type.lanes);
  }
  for (const Op& op : function.ops) {
    const auto immediate = static_cast<Bits>(op.immediate);
    if (op.code == Opcode::constant) std::ranges::fill(lanes(op.result()), immediate);
    if (op.code == Opcode::param && immediate < slots.size()) {
      std::ranges::fill(lanes(op.result()), read_bits(scalar_type(op.result()), &slots[immediate]));
    }
  }
}

const Op* Thread::run(ir::RegionId region) {
  for (const ir::OpId id : function_[region].ops) {
    const Op& op = function_[id];
    if (op.code == Opcode::routine) continue;
    if (op.code == Opcode::exit) {
      if (operand(op, 0)[0] != 0) return &op;
      continue;
    }
    execute(op);
  }
  return nullptr;
}

// Passes act on the builder's ranges, so every run also tests those.
void Thread::check_range(const Op& op, Value value) {
  const ir::Interval range = function_[value].range;
  for (const Bits bits : lanes(value)) {
    const auto found = static_cast<std::int64_t>(bits);
    if (found >= range.low && found <= range.high) continue;
    throw Error(
        ErrorKind::internal,
        fmt::format("`{}` gave {}, outside its inferred range [{}, {}]", name(op.code), found, range.low, range.high),
        function_.locations->chain(op.location));
  }
}

void Thread::assign(std::span<const Value> targets, std::span<const Value> sources) {
  in_transit_.clear();
  for (const Value source : sources) in_transit_.insert(in_transit_.end(), lanes(source).begin(), lanes(source).end());
  auto next = in_transit_.begin();
  for (const Value target : targets) {
    for (Bits& lane : lanes(target)) lane = *next++;
  }
}

void Thread::execute(const Op& op) {
  const ir::OpInfo& about = ir::info(op.code);
  if (about.is(ir::OpInfo::memory)) {
    access(op);
  } else if (op.code == Opcode::if_) {
    const ir::RegionId taken = op.regions[operand(op, 0)[0] != 0 ? 0 : 1];
    run(taken);
    assign(op.results(), function_[taken].yields);
  } else if (op.is_loop()) {
    run_loop(op);
  } else if (op.code == Opcode::parallel) {
    passes::runs_in_blocks(function_, op) ? run_blocks(function_, op, *this) : run_axis(op, 0);
  } else if (op.code == Opcode::call) {
    run_call(op);
  } else if (op.code == Opcode::global_thread) {
    lanes(op.result())[0] = 0;
  } else if (op.code == Opcode::external) {
    throw Error(ErrorKind::device, "the interpreter cannot run external code", function_.locations->chain(op.location));
  } else if (op.code == Opcode::claim) {
    // A grain at a time, so that the seams between pieces are exercised.
    lanes(op.result(0))[0] = claimed_;
    claimed_ = std::max(claimed_, std::min(integer(op, 0), claimed_ + std::max<std::int64_t>(integer(op, 1), 1)));
    lanes(op.result(1))[0] = claimed_;
  } else if (about.effect == ir::Effect::pure) {
    const std::span<Bits> result = lanes(op.result());
    for (std::size_t lane = 0; lane < result.size(); ++lane) result[lane] = compute(op, lane);
  } else if (op.code != Opcode::fence && op.code != Opcode::together) {
    refuse(op);
  }
  for (std::uint32_t number = 0; number < op.result_count; ++number) check_range(op, op.result(number));
}

Bits Thread::compute(const Op& op, std::size_t lane) {
  const Scalar result = scalar_type(op.result());
  switch (op.code) {
    case Opcode::select:
      return operand(op, operand(op, 0)[lane] != 0 ? 1 : 2)[lane];
    case Opcode::convert:
      return ir::evaluate_convert(scalar_type(function_.operand(op, 0)), result, operand(op, 0)[lane]);
    case Opcode::bit_cast:
      return ir::evaluate_bit_cast(result, operand(op, 0)[lane]);
    case Opcode::splat:
      return operand(op, 0)[0];
    case Opcode::iota:
      return bits_from_integer(result, static_cast<std::int64_t>(lane));
    case Opcode::shuffle: {
      const int source = function_.patterns[op.immediate][lane];
      if (source < 0) return ir::evaluate_bit_cast(result, garbage);
      const auto width = static_cast<int>(operand(op, 0).size());
      return operand(op, source / width)[source % width];
    }
    case Opcode::extract:
      return operand(op, 0)[op.immediate];
    case Opcode::reduce: {
      Bits total = operand(op, 0)[0];
      for (const Bits each : operand(op, 0).subspan(1)) total = combine(op, result, total, each);
      return total;
    }
    case Opcode::mask_bits: {
      Bits bits = 0;
      for (std::size_t bit = 0; bit < operand(op, 0).size(); ++bit) bits |= operand(op, 0)[bit] << bit;
      return bits;
    }
    case Opcode::worker_index:
      return 0;
    default:
      if (!ir::info(op.code).is(ir::OpInfo::elementwise)) refuse(op);
      std::array<Bits, 3> operands{};
      for (std::uint32_t number = 0; number < op.operand_count; ++number) operands[number] = operand(op, number)[lane];
      return ir::evaluate(op.code, scalar_type(function_.operand(op, 0)), std::span(operands).first(op.operand_count));
  }
}

std::byte* Thread::address(const Op& op, std::size_t lane) {
  subscript_.clear();
  for (const Value index : function_.subscript(op)) {
    const std::span<const Bits> offsets = lanes(index);
    subscript_.push_back(
        static_cast<std::int64_t>((offsets.size() > 1 ? offsets[lane] : offsets[0] + lane) + op.immediate));
  }
  return storage.address(op, subscript_);
}

void Thread::access(const Op& op) {
  const Scalar type = function_[op.memory].scalar;
  if (op.code == Opcode::prefetch) return;
  if (op.code == Opcode::load) {
    lanes(op.result())[0] = read_bits(type, address(op, 0));
  } else if (op.code == Opcode::address_of) {
    lanes(op.result())[0] = std::bit_cast<Bits>(address(op, 0));
  } else if (op.code == Opcode::store || op.code == Opcode::stream_lanes) {
    const std::span<const Bits> values = operand(op, 0);
    for (std::size_t lane = 0; lane < values.size(); ++lane) write_bits(type, values[lane], address(op, lane));
  } else if (op.code == Opcode::load_lanes) {
    const std::span<const Bits> mask = operand(op, 0);
    for (std::size_t lane = 0; lane < mask.size(); ++lane) {
      lanes(op.result())[lane] = mask[lane] != 0 ? read_bits(type, address(op, lane)) : 0;
    }
  } else if (op.code == Opcode::store_lanes) {
    const std::span<const Bits> mask = operand(op, 1);
    for (std::size_t lane = 0; lane < mask.size(); ++lane) {
      if (mask[lane] != 0) write_bits(type, operand(op, 0)[lane], address(op, lane));
    }
  } else {
    std::byte* target = address(op, 0);
    const Bits old = read_bits(type, target);
    const Bits last = lanes(function_.data(op).back())[0];
    write_bits(type, ir::evaluate(op.combiner, type, std::array{old, operand(op, 0)[0], last}), target);
    if (op.code == Opcode::atomic) lanes(op.result())[0] = old;
  }
}

void Thread::run_loop(const Op& op) {
  const ir::Region& body = function_[op.regions[0]];
  const bool counted = op.code == Opcode::for_;
  const std::span<const Value> carried = std::span(body.arguments).subspan(counted ? 1 : 0);
  assign(carried, function_.operands(op).subspan(counted ? 2 : 0));
  for (std::int64_t index = counted ? integer(op, 0) : 0; !counted || index < integer(op, 1); ++index) {
    if (counted) lanes(body.arguments[0])[0] = index;
    for (const Value argument : body.arguments) check_range(op, argument);
    if (const Op* exit = run(op.regions[0])) {
      assign(op.results(), function_.operands(*exit).subspan(1));
      return;
    }
    assign(carried, body.yields);
  }
  assign(op.results(), carried);
}

// The callee may be running already, so its values and locals are put back afterwards.
void Thread::run_call(const Op& op) {
  const ir::RegionId callee = routines_.at(op.immediate)->regions[0];
  std::vector<Bits> registers = registers_;
  const Storage::Locals locals = storage.save_locals();
  assign(function_[callee].arguments, function_.operands(op));
  run(callee);
  for (std::uint32_t number = 0; number < op.result_count; ++number) {
    registers[first_lanes_[op.result(number).index]] = lanes(function_[callee].yields[number])[0];
  }
  registers_ = std::move(registers);
  storage.restore(locals);
}

void Thread::run_axis(const Op& op, std::uint32_t axis) {
  const ir::Values& indices = function_[op.regions[0]].arguments;
  if (axis == indices.size()) {
    run(op.regions[0]);
    return;
  }
  for (std::int64_t index = integer(op, 2 * axis); index < integer(op, (2 * axis) + 1); ++index) {
    lanes(indices[axis])[0] = index;
    run_axis(op, axis + 1);
  }
}

}  // namespace raddle::interp
