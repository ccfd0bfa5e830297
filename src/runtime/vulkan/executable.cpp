#include "runtime/vulkan/executable.h"

#include <algorithm>
#include <deque>

namespace raddle::runtime::vulkan {
namespace {

const VulkanExecutable& kernel_of(const Command& command) {
  return static_cast<const VulkanExecutable&>(*command.code);
}

class RecordedGraph final : public Graph {
 public:
  RecordedGraph(Context& context, std::span<const Command> commands)
      : context_(context), list_(context.gpu, context.heap, CommandList::Kind::recording) {
    std::size_t frame_bytes = 0;
    for (const Command& command : commands) {
      if (command.code) frame_bytes = std::max(frame_bytes, kernel_of(command).frame_bytes);
    }
    if (frame_bytes > 0) frame_ = context.allocate(frame_bytes, 0);
    list_.begin();
    for (const Command& command : commands) add(command);
    context.gpu.check(list_.end(), "make a recording");
  }
  ~RecordedGraph() override { context_.queue.drain(); }
  RecordedGraph(const RecordedGraph&) = delete;
  RecordedGraph& operator=(const RecordedGraph&) = delete;

  void launch(Stream* /*stream*/, std::span<const Bits> /*keys*/) override {
    context_.queue.add([&](CommandList& batch) { batch.run(list_); });
  }

 private:
  void add(const Command& command) {
    if (!command.code) {
      const auto [to, word, words] = command.fill;
      return list_.fill(context_.heap.locate(to, words * sizeof word), word, words);
    }
    const VulkanExecutable& kernel = kernel_of(command);
    std::vector<Bits> slots = command.slots;
    if (kernel.frame_bytes > 0) slots[kernel.frame_slot] = frame_->address();
    list_.launch(kernel.tasks, slots);
  }

  Context& context_;
  std::unique_ptr<Buffer> frame_;
  CommandList list_;
};

}  // namespace

VulkanExecutable::VulkanExecutable(Context& context, CompiledKernel kernel, const PipelineStore& store)
    : frame_bytes(kernel.frame_bytes),
      frame_slot(kernel.frame_slot),
      tasks(load_tasks(context.gpu, std::move(kernel.tasks), store, context.loop_alarm.address())),
      context_(context) {}

void VulkanExecutable::launch(std::span<Bits> slots) const {
  const std::unique_lock frame = context_.lend_frame(frame_bytes, slots[frame_slot]);
  context_.queue.add([&](CommandList& commands) { commands.launch(tasks, slots); });
}

std::vector<double> VulkanExecutable::time(std::span<Bits> slots) const {
  std::deque<Timestamp> marks;
  while (marks.size() <= tasks.size()) marks.emplace_back(context_.queries, context_.queue);
  {
    const std::unique_lock frame = context_.lend_frame(frame_bytes, slots[frame_slot]);
    marks.back().serial = context_.queue.add([&](CommandList& commands) {
      marks.front().write(commands);
      for (std::size_t task = 0; task < tasks.size(); ++task) {
        commands.launch_group({&tasks[task], 1}, slots);
        marks[task + 1].write(commands);
      }
    });
  }
  marks.back().synchronise();
  std::vector<double> times(tasks.size());
  for (std::size_t task = 0; task < times.size(); ++task) times[task] = marks[task + 1].seconds_since(marks[task]);
  return times;
}

std::unique_ptr<Graph> build_graph(Context& context, std::span<const Command> commands) {
  refuse_if_inherited();
  if (std::ranges::any_of(commands, [](const Command& command) { return command.key_slot.has_value(); }))
    return nullptr;
  return std::make_unique<RecordedGraph>(context, commands);
}

}  // namespace raddle::runtime::vulkan
