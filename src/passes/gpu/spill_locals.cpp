#include "passes/gpu/spill_locals.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "ir/rewriter.h"
#include "passes/effects.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr std::int64_t frame_budget = 128 << 20;
constexpr std::int64_t alignment = 16;

std::int64_t bytes_of(const Memory& memory) { return memory.layout.span() * byte_size(memory.scalar); }

/// Smallest first.
std::vector<MemoryId> locals_of(const Function& task) {
  std::set<std::pair<std::int64_t, std::uint32_t>> by_size;
  task.walk(Function::body, [&](const Op& op) {
    if (touches_memory(op) && task[op.memory].space == Space::local) {
      by_size.emplace(bytes_of(task[op.memory]), op.memory.index);
    }
  });
  std::vector<MemoryId> locals;
  locals.reserve(by_size.size());
  for (const auto& [bytes, index] : by_size) locals.push_back(MemoryId{index});
  return locals;
}

std::int64_t total_bytes(const Function& task, const std::vector<MemoryId>& memories) {
  return std::transform_reduce(memories.begin(), memories.end(), std::int64_t{0}, std::plus(),
                               [&](MemoryId memory) { return bytes_of(task[memory]); });
}

int thread_limit(const runtime::LaunchShape& shape, std::int64_t bytes_each) {
  const std::int64_t affordable = std::max<std::int64_t>(frame_budget / bytes_each / shape.block_size, 1);
  const bool is_grid_known = !shape.parallel || shape.iterations.constant();
  const std::int64_t blocks = is_grid_known ? std::min(affordable, shape.block_count({}, affordable)) : affordable;
  return static_cast<int>(blocks) * shape.block_size;
}

class Spiller : public Rewriter {
 public:
  Spiller(const Function& task, int block_size, int threads) : Rewriter(task), threads_(threads) {
    const Value first = out.apply(Opcode::mul, out.pure(Opcode::block_index, Scalar::i32), block_size);
    thread_ = out.apply(Opcode::add, {first, out.pure(Opcode::thread_index, Scalar::i32)});
  }

  /// Returns where it ends.
  std::int64_t place(MemoryId local, std::uint32_t slot, std::int64_t byte) {
    Memory& memory = out.function().memories[local.index];
    memory = {.space = Space::frame,
              .scalar = memory.scalar,
              .layout = Layout::row_major(std::array{memory.layout.span() * threads_}),
              .slot = slot,
              .byte_offset = (byte + alignment - 1) / alignment * alignment};
    return memory.byte_offset + bytes_of(memory);
  }

 private:
  void rewrite(const Op& op) override {
    if (!touches_memory(op) || source[op.memory].space == out.function()[op.memory].space) return copy(op);
    Values operands = map(source.operands(op));
    const Value row = out.apply(Opcode::mul, out.convert(operands.back(), Scalar::i32), threads_);
    const Value offset = out.apply(Opcode::add, {row, thread_});
    if (op.code == Opcode::load) return bind(op.result(), out.load(op.memory, {&offset, 1}, op.immediate * threads_));
    out.store(op.memory, {&offset, 1}, operands.front(), op.immediate * threads_);
  }

  int threads_;
  Value thread_;
};

}  // namespace

bool must_spill_locals(const Function& task, const Target& target) {
  if (target.private_bytes == 0) return false;
  // Past the limit, the emitter refuses the task.
  const std::int64_t bytes = total_bytes(task, locals_of(task));
  return bytes > target.private_bytes && bytes <= max_gpu_local_bytes;
}

Function spill_locals(const Function& scheduled, const Target& target, runtime::LaunchShape& shape,
                      std::int64_t first_byte, Lowered& kernel) {
  std::vector<MemoryId> spilled = locals_of(scheduled);
  std::int64_t kept = 0;
  std::erase_if(spilled, [&](MemoryId local) { return (kept += bytes_of(scheduled[local])) <= target.private_bytes; });
  if (spilled.empty()) return scheduled;

  shape.max_threads = thread_limit(shape, total_bytes(scheduled, spilled));
  shape.concurrent = false;  // Another task may spill to the same place.
  Spiller spiller(scheduled, shape.block_size, shape.max_threads);
  for (const MemoryId local : spilled) first_byte = spiller.place(local, kernel.frame_slot, first_byte);
  kernel.frame_bytes = std::max(kernel.frame_bytes, first_byte);
  return spiller.run();
}

}  // namespace raddle::passes
