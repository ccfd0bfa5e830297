#include "autodiff/transforms.h"
#include "ir/rewriter.h"

namespace raddle::autodiff {

using namespace ir;

namespace {

class Deactivator : public Rewriter {
 public:
  Deactivator(const Function& kernel, const Activity& activity, std::vector<Twin>& twins)
      : Rewriter(kernel), activity_(activity), twins_(add_twins(out, activity, twins)) {}

 private:
  void rewrite(const Op& op) override {
    copy(op);
    if (!activity_.stand_ins().deactivates(source, op) || !activity_.reaches_twin(op)) return;
    out.store(twins_[op.memory.index], map(source.subscript(op)), map(source.operand(op, 0)));
  }

  const Activity& activity_;
  std::vector<MemoryId> twins_;
};

}  // namespace

Function deactivate_twins(const Function& kernel, const Arrays& arrays, std::vector<Twin>& twins) {
  return Deactivator(kernel, Activity(kernel, arrays), twins).run();
}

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
    if (!activity.needs_twin(MemoryId{number})) continue;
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
