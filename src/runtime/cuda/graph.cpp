// The graph is built node by node. Capturing a stream instead would forbid any use of the default stream meanwhile,
// by any thread or library, and compiling and allocating both use it.
#include "runtime/cuda/graph.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "runtime/cuda/stream.h"

namespace raddle::runtime::cuda {
namespace {

const CudaExecutable& kernel_of(const Command& command) { return static_cast<const CudaExecutable&>(*command.code); }

class CudaGraph final : public Graph {
 public:
  CudaGraph(Backend& backend, std::span<const Command> commands) {
    if (!api_.graph_problem.empty()) throw Error(ErrorKind::device, "CUDA cannot record: " + api_.graph_problem);
    // The driver runs one launch of a graph at a time, and the commands run in order, so they can share a frame.
    std::size_t frame_bytes = 0;
    for (const Command& command : commands) {
      if (command.code) frame_bytes = std::max(frame_bytes, kernel_of(command).frame_bytes);
    }
    if (frame_bytes > 0) frame_ = backend.allocate(frame_bytes, 0);

    GraphPlan plan = nullptr;
    api_.check(gpu_.enter().create_graph(&plan, 0), "make a graph");
    plan_.reset(plan);
    for (const Command& command : commands) command.code ? add_launch(command) : add_fill(command.fill);
    GraphInstance instance = nullptr;
    api_.check(api_.instantiate_graph(&instance, plan, 0), "prepare a graph");
    instance_.reset(instance);
  }

  void launch(runtime::Stream* stream, std::span<const Bits> keys) override {
    const std::scoped_lock lock(mutex_);
    const Api& api = gpu_.enter();
    // An update leaves alone the launches that are already queued.
    for (KeyedNode& keyed : keyed_nodes_) {
      keyed.slots[keyed.key_slot] = keys[keyed.key];
      std::vector<void*> parameters(keyed.task->parameter_slots.size());
      const KernelCall call = keyed.task->describe(keyed.slots, parameters);
      api.check(api.update_kernel_node(instance_.get(), keyed.node, &call), "update a graph");
    }
    api.check(api.launch_graph(instance_.get(), CudaStream::handle_of(stream)), "launch a graph");
  }

 private:
  /// A task that draws random numbers.
  struct KeyedNode {
    GraphNode node;
    const LoadedTask* task;
    std::vector<Bits> slots;
    std::uint32_t key_slot;
    std::size_t key;
  };

  struct Destroy {
    void operator()(GraphPlan plan) const { Gpu::get().enter().destroy_graph(plan); }
    void operator()(GraphInstance instance) const { Gpu::get().enter().destroy_instance(instance); }
  };

  void add_launch(const Command& command) {
    const CudaExecutable& kernel = kernel_of(command);
    std::vector<Bits> slots = command.slots;
    if (frame_) slots[kernel.frame_slot] = frame_->address();
    for_each_group(kernel.tasks, [&](std::span<const LoadedTask> group) {
      std::vector<GraphNode> nodes;
      for (const LoadedTask& task : group) {
        std::vector<void*> parameters(task.parameter_slots.size());
        const KernelCall call = task.describe(slots, parameters);
        GraphNode& node = nodes.emplace_back();
        api_.check(api_.add_kernel_node(&node, plan_.get(), last_.data(), last_.size(), &call), "record a kernel");
        if (command.key_slot && std::ranges::count(task.parameter_slots, *command.key_slot) > 0) {
          keyed_nodes_.push_back({node, &task, slots, *command.key_slot, key_count_});
        }
      }
      last_ = std::move(nodes);
    });
    if (command.key_slot) ++key_count_;
  }

  void add_fill(const Fill& fill) {
    const FillCall call{.to = fill.to, .value = fill.word, .element_bytes = sizeof fill.word, .width = fill.words};
    GraphNode node = nullptr;
    api_.check(api_.add_fill_node(&node, plan_.get(), last_.data(), last_.size(), &call, gpu_.context),
               "record a fill");
    last_ = {node};
  }

  const Gpu& gpu_ = Gpu::get();
  const Api& api_ = gpu_.api;
  std::unique_ptr<Buffer> frame_;
  std::unique_ptr<OpaqueGraph, Destroy> plan_;  ///< Kept, because its nodes name those of the instance.
  std::unique_ptr<OpaqueGraphInstance, Destroy> instance_;
  std::vector<GraphNode> last_;  ///< What the next group of nodes waits for.
  std::vector<KeyedNode> keyed_nodes_;
  std::size_t key_count_ = 0;
  LongMutex mutex_;
};

}  // namespace

std::unique_ptr<Graph> build_graph(Backend& backend, std::span<const Command> commands) {
  return std::make_unique<CudaGraph>(backend, commands);
}

}  // namespace raddle::runtime::cuda
