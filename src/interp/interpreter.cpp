#include "interp/interpreter.h"

#include <fmt/format.h>

#include <bit>

#include "interp/thread.h"

namespace raddle::interp {
namespace {

void check_slots(std::span<const Bits> slots, std::uint32_t needed) {
  if (slots.size() >= needed) return;
  throw Error(ErrorKind::argument, fmt::format("the kernel takes {} slots, but got {}", needed, slots.size()));
}

}  // namespace

void run(const ir::Function& kernel, std::span<const Bits> slots) {
  check_slots(slots, kernel.slot_count);
  Thread(kernel, slots, false).run(ir::Function::body);
}

void run(const passes::Lowered& lowered, std::span<const Bits> slots) {
  check_slots(slots, lowered.frame_slot);
  std::vector<Bits> frame((lowered.frame_bytes / sizeof(Bits)) + 1, garbage);
  std::vector<Bits> all_slots(slots.begin(), slots.begin() + lowered.frame_slot);
  all_slots.push_back(std::bit_cast<Bits>(frame.data()));
  for (const passes::Task& task : lowered.tasks) Thread(task.function, all_slots, true).run(ir::Function::body);
}

}  // namespace raddle::interp
