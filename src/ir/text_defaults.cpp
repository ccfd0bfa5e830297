#include "ir/text_defaults.h"

#include <algorithm>

#include "ir/queries.h"

namespace raddle::ir {
namespace {

std::uint32_t slots_taken(const Layout& layout) {
  if (layout.is_static()) return 1;
  std::size_t digits = 0;
  for (const Layout::Axis& axis : layout.axes) digits += axis.digits.size();
  return static_cast<std::uint32_t>(1 + (2 * digits));
}

}  // namespace

std::vector<Type> implied_results(const Function& function, Opcode code, std::span<const Value> operands,
                                  const Attributes& attributes) {
  const auto operand = [&](std::size_t number) {
    return number < operands.size() ? function.type(operands[number]) : Type{};
  };
  if (info(code).is(OpInfo::elementwise)) {
    return {info(code).is(OpInfo::compares) ? operand(0).with(Scalar::u1) : operand(0)};
  }
  switch (code) {
    case Opcode::select:
      return {operand(1)};
    case Opcode::load:
    case Opcode::atomic:
      return {function[attributes.memory].cell()};
    case Opcode::load_lanes:
      return {operand(0).with(function[attributes.memory].scalar)};
    case Opcode::if_:
      return types_of(function, function[attributes.regions[0]].yields);
    case Opcode::for_:
      return types_of(function, operands.subspan(2));
    case Opcode::while_:
      return types_of(function, operands);
    case Opcode::extract:
    case Opcode::reduce:
      return {operand(0).scalar};
    case Opcode::shuffle:
      return {Type(operand(0).scalar, static_cast<int>(function.patterns[attributes.immediate].size()))};
    case Opcode::address_of:
    case Opcode::mask_bits:
    case Opcode::subgroup_ballot:
      return {Scalar::u64};
    case Opcode::subgroup_xor:
    case Opcode::subgroup_shuffle:
      return {operand(0)};
    case Opcode::tile_multiply:
      return {operand(2)};
    case Opcode::subgroup_mask:
      return {Scalar::u32};
    case Opcode::claim:
      return {Scalar::i64, Scalar::i64};
    case Opcode::global_thread:
    case Opcode::worker_index:
    case Opcode::thread_index:
    case Opcode::block_index:
    case Opcode::block_count:
    case Opcode::live_threads:
      return {Scalar::i32};
    default:
      return {};
  }
}

std::vector<std::int64_t> implied_strides(const Layout& layout) {
  std::vector<std::int64_t> strides;
  for (const Layout::Axis& axis : layout.axes) {
    for (const Layout::Digit& digit : axis.digits) strides.push_back(digit.extent);
  }
  const bool is_dynamic = std::ranges::find(strides, dynamic) != strides.end();
  std::uint64_t packed = 1;
  for (std::size_t digit = strides.size(); digit-- > 0;) {
    const auto extent = static_cast<std::uint64_t>(strides[digit]);
    strides[digit] = is_dynamic ? dynamic : static_cast<std::int64_t>(packed);
    packed *= extent;
  }
  return strides;
}

std::uint32_t implied_slot_count(const Function& function) {
  std::uint32_t count = 0;
  const auto note_params = [&](std::span<const Value> values) {
    for (const Value value : values) {
      if (const Op* param = function.match(value, Opcode::param)) {
        count = std::max(count, static_cast<std::uint32_t>(param->immediate) + 1);
      }
    }
  };
  function.walk(Function::body, [&](const Op& op) {
    note_params(function.operands(op));
    for (const RegionId region : op.owned_regions()) note_params(function[region].yields);
    if (!info(op.code).is(OpInfo::memory)) return;
    const Memory& memory = function[op.memory];
    if (memory.space == Space::argument) count = std::max(count, memory.slot + slots_taken(memory.layout));
  });
  return count;
}

}  // namespace raddle::ir
