#include "runtime/launch_shape.h"

#include <algorithm>
#include <array>
#include <limits>

namespace raddle::runtime {
namespace {

std::int64_t combine(Formula::Code code, std::int64_t a, std::int64_t b) {
  using Limits = std::numeric_limits<std::int64_t>;
  std::int64_t exact = 0;
  switch (code) {
    case Formula::Code::add:
      if (!__builtin_add_overflow(a, b, &exact)) return exact;
      return a < 0 ? Limits::min() : Limits::max();
    case Formula::Code::sub:
      if (!__builtin_sub_overflow(a, b, &exact)) return exact;
      return a < 0 ? Limits::min() : Limits::max();
    case Formula::Code::mul:
      if (!__builtin_mul_overflow(a, b, &exact)) return exact;
      return (a < 0) != (b < 0) ? Limits::min() : Limits::max();
    case Formula::Code::shr:
      return a >> (b & 63);
    case Formula::Code::min:
      return std::min(a, b);
    default:
      return std::max(a, b);
  }
}

}  // namespace

std::int64_t Formula::evaluate(std::span<const Bits> slots) const {
  std::array<std::int64_t, max_steps> stack;
  std::size_t size = 0;
  for (const auto& [code, operand] : steps) {
    if (code == Code::constant) {
      stack[size++] = operand;
    } else if (code == Code::slot_i32) {
      stack[size++] = static_cast<std::int32_t>(slots[operand]);
    } else if (code == Code::slot_i64) {
      stack[size++] = static_cast<std::int64_t>(slots[operand]);
    } else {
      --size;
      stack[size - 1] = combine(code, stack[size - 1], stack[size]);
    }
  }
  return size == 0 ? 0 : stack[0];
}

std::optional<std::int64_t> Formula::constant() const {
  if (steps.empty() || std::ranges::any_of(steps, &Step::reads_slot)) return std::nullopt;
  return evaluate({});
}

std::int64_t LaunchShape::block_count(std::span<const Bits> slots, std::int64_t resident_blocks) const {
  if (!parallel) return 1;
  const std::int64_t most = (max_threads > 0 ? max_threads : max_grid_threads) / block_size;
  resident_blocks = std::min(resident_blocks, most);
  if (iterations.steps.empty()) return resident_blocks;
  const auto ceil_div = [](std::int64_t a, std::int64_t b) { return ((a - 1) / b) + 1; };
  const std::int64_t useful = ceil_div(std::max<std::int64_t>(iterations.evaluate(slots), 1), block_size);
  if (resident || useful <= resident_blocks) return std::min(useful, resident_blocks);
  const std::int64_t wanted = std::max(ceil_div(useful, iterations_per_thread), resident_blocks);
  return std::min(wanted, most);
}

}  // namespace raddle::runtime
