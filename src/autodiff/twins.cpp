#include "autodiff/transforms.h"

namespace raddle::autodiff {

using namespace ir;

MemoryId add_argument(Builder& out, Memory memory) {
  std::uint32_t& slot_count = out.function().slot_count;
  memory.space = Space::argument;
  memory.slot = slot_count++;
  if (!memory.layout.is_static()) {
    for (const Layout::Axis& axis : memory.layout.axes) slot_count += 2 * axis.digits.size();
  }
  return out.add_memory(std::move(memory));
}

std::vector<MemoryId> add_twins(Builder& out, const Activity& activity, std::vector<Twin>& twins) {
  std::vector<MemoryId> added(out.function().memories.size());
  for (std::uint32_t number = 0; number < added.size(); ++number) {
    if (!activity.is_active(MemoryId{number})) continue;
    const Memory memory = out.function().memories[number];
    if (memory.space != Space::argument) {
      added[number] = out.add_memory(memory);
      continue;
    }
    added[number] = add_argument(out, memory);
    twins.push_back({out.function()[added[number]].slot, memory.slot});
  }
  return added;
}

}  // namespace raddle::autodiff
