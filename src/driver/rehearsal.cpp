#include "driver/rehearsal.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "ir/builder.h"
#include "runtime/bundle.h"

namespace raddle::driver {
namespace {

/// Copies each run from the address in one slot to that in the next. Unlike a copy by the host, this leaves the cells
/// in the workers' caches and the workers awake, as they are in a running program.
ir::Function copy_kernel(std::span<const runtime::Bundle::Run> runs) {
  ir::Function kernel{.name = "rehearsal"};
  ir::Builder builder(kernel);
  for (const runtime::Bundle::Run& run : runs) {
    const Scalar scalar = (run.low | run.high) % 4 == 0 ? Scalar::u32 : Scalar::u8;
    const auto count = static_cast<std::int64_t>(run.high - run.low) / byte_size(scalar);
    const auto add_array = [&] {
      const std::uint32_t slot = kernel.slot_count++;
      return builder.add_memory({.space = ir::Space::argument,
                                 .scalar = scalar,
                                 .layout = Layout::row_major(std::array{count}),
                                 .slot = slot,
                                 .alias_group = slot});
    };
    const ir::MemoryId from = add_array();
    const ir::MemoryId to = add_array();
    const Scalar index = count < ir::compact_limit ? Scalar::i32 : Scalar::i64;
    builder.parallel({builder.integer(index, 0), builder.integer(index, count)}, {},
                     [&](const ir::Values& cell) { builder.store(to, cell, builder.load(from, cell)); });
  }
  return kernel;
}

}  // namespace

Rehearsal::Rehearsal(const Program::State& program, std::span<const View::State* const> views,
                     std::span<const Facts> facts, std::span<const Bits> slots)
    : device_(program.device.state()), slots_(slots.begin(), slots.end()) {
  copy_arrays(program, views, facts);
  divert_results_and_log(program);
}

/// With a margin, as a field has.
runtime::Address Rehearsal::allocate(std::size_t bytes) {
  return buffers_.emplace_back(device_.backend->allocate(bytes, bytes))->address();
}

void Rehearsal::copy_arrays(const Program::State& program, std::span<const View::State* const> views,
                            std::span<const Facts> facts) {
  std::set<std::uint32_t> written_groups;
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (program.arrays[i].written) written_groups.insert(facts[i].alias_group);
  }
  const auto is_remote = [&](const View::State& view) { return view.is_borrowed() && device_.is_gpu(); };
  std::multimap<runtime::Address, std::size_t> by_address;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const bool needs_copy = written_groups.contains(facts[i].alias_group) || is_remote(*views[i]);
    if (needs_copy && views[i]->low != views[i]->high) by_address.emplace(views[i]->low, i);
  }

  runtime::Bundle bundle;
  std::vector<std::size_t> offsets(views.size());
  std::set<runtime::Address> remote_runs;
  for (const auto& [low, i] : by_address) {
    offsets[i] = bundle.add(views[i]->address, low, views[i]->high);
    if (is_remote(*views[i])) remote_runs.insert(bundle.runs.back().low);
  }
  const runtime::Address copies = allocate(bundle.bytes);
  for (const auto& [low, i] : by_address) slots_[program.kernel[program.arrays[i].memory].slot] = copies + offsets[i];

  for (const auto& [low, high, offset] : bundle.runs) {
    const runtime::Address original = remote_runs.contains(low) ? allocate(high - low) : low;
    if (original != low) device_.backend->upload(original, runtime::host_pointer(low), high - low);
    refresh_.slots.insert(refresh_.slots.end(), {original, copies + offset});
  }
  refresh_.slots.emplace_back();  // For the frame.
  refresh_.code = device_.code_for(copy_kernel(bundle.runs));
}

void Rehearsal::divert_results_and_log(const Program::State& program) {
  std::map<std::uint32_t, std::int64_t> bytes_by_slot;
  std::vector<bool> is_array(program.kernel.memories.size());
  for (const ArrayUse& array : program.arrays) is_array[array.memory.index] = true;
  for (std::size_t number = 0; const ir::Memory& memory : program.kernel.memories) {
    if (is_array[number++] || memory.space != ir::Space::argument) continue;
    std::int64_t& bytes = bytes_by_slot[memory.slot];
    bytes = std::max(bytes, memory.byte_offset + (memory.layout.span() * byte_size(memory.scalar)));
  }
  for (const auto& [slot, bytes] : bytes_by_slot) slots_[slot] = allocate(bytes);
}

std::vector<double> Rehearsal::time(const runtime::Executable& code) {
  refresh_.code->launch(refresh_.slots);
  return code.time(slots_);
}

}  // namespace raddle::driver
