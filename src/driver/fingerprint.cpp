#include "driver/fingerprint.h"

#include "passes/passes.h"
#include "runtime/bytes.h"

namespace raddle {

/// Wraps, so that the common "none" takes one byte.
template <class Tag>
static auto members(const Handle<Tag>& handle) {
  return std::tuple(handle.index + 1);
}

static auto members(const Layout::Digit& digit) { return std::tie(digit.extent, digit.stride); }
static auto members(const Layout::Axis& axis) { return std::tie(axis.origin, axis.digits); }

static auto members(const External& code) {
  const auto& [kind, name, source, is_pure] = code;
  return std::tie(kind, name, source, is_pure);
}

namespace ir {

static auto members(const Tile& tile) { return std::tie(tile.role, tile.rows, tile.columns); }
static auto members(const Region& region) { return std::tie(region.arguments, region.ops, region.yields); }
static auto members(const ValueInfo& value) { return std::tie(value.type.scalar, value.type.tile, value.type.lanes); }

static auto members(const Op& op) {
  const int relaxed = op.relaxed ? 1 + static_cast<int>(*op.relaxed) : 0;
  return std::tuple(op.code, op.immediate, op.memory, op.combiner, relaxed, op.regions[0], op.regions[1],
                    op.first_operand, op.operand_count, op.first_result, op.result_count);
}

static auto members(const Memory& memory) {
  const auto& [space, scalar, tile, layout, slot, byte_offset, alias_group, contiguous, compact, alignment, max_span,
               per_worker, stand_in] = memory;
  return std::tie(space, scalar, tile, layout.axes, slot, byte_offset, alias_group, contiguous, compact, alignment,
                  max_span, per_worker, stand_in);
}

}  // namespace ir

std::string driver::fingerprint(const ir::Function& function) {
  const auto& [name, fast_math, slot_count, memories, externals, locations, ops, values, operand_pool, regions,
               patterns] = function;
  runtime::Writer write;
  write(fast_math, slot_count, memories, externals, ops, values, operand_pool, regions, patterns);
  for (const ir::Op& op : ops) {
    if (op.code == Opcode::parallel) write(passes::is_named(function, op));
  }
  return std::move(write.bytes);
}

}  // namespace raddle
