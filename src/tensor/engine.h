// What a device keeps for its tensors.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "runtime/waiting.h"
#include "tensor/buffer_pool.h"
#include "tensor/node.h"

namespace raddle::tensor {

struct Rule;
struct Schedule;

/// What a tensor and its views name. An assignment gives it another node, unless kernels share its memory.
struct Variable {
  explicit Variable(NodePtr value);
  ~Variable();
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

  [[nodiscard]] const NodePtr& node() const { return node_; }
  void set(NodePtr value);

  const Device device;
  Engine& engine;
  const Type type;
  const std::int64_t size;
  bool is_shared = false;

 private:
  friend class Engine;

  NodePtr node_;
  Variable* previous_ = nullptr;
  Variable* next_ = nullptr;
};

class Engine {
 public:
  static Engine& of(const Device& device);
  explicit Engine(const Device& device);

  // The caller of each of these holds the lock.

  /// Gives cells to each node. It keeps no reference, so buffers are reused as soon as their last reader has run.
  void realise(std::span<Node* const> roots);
  void realise(const NodePtr& root);
  /// Realises the variable, and from now on keeps its value in the same cells.
  void share(Variable& variable);
  /// Realises the pending tensors that read shared memory among these cells, or any at all for null. What still refers
  /// to the old values after that, as a kept graph does, gets a copy of them.
  void before_write(const View::State* cells);
  /// Whether the pending graph below the node reads shared memory among the cells.
  bool reads(Node& node, const View::State& cells);

  /// One copy for each line, which lasts as long as the schedules whose keys hold its address.
  const SourceLocation& intern(const SourceLocation& where);

  /// Guards the nodes and variables, since a launch on any thread may realise them.
  runtime::RecursiveMutex mutex;
  BufferPool pool;
  std::int64_t launches = 0;
  std::int64_t schedules_made = 0;

  /// The nodes that keep their graphs, oldest first: see `trail.h`.
  struct Tracked {
    std::weak_ptr<Node> node;
    std::shared_ptr<const Rule> rule;
  };
  std::vector<Tracked> trail;
  int differentiations = 0;  ///< That are under way.

 private:
  friend struct Variable;

  /// The nodes that the roots need, down to realised ones, each after its operands. It numbers their slots.
  std::vector<Node*> sort(std::span<Node* const> roots);
  void realise_readers(const std::vector<NodePtr>& leaves);
  void part_with(const NodePtr& leaf);

  Device device_;  ///< Unowned.
  std::unordered_map<std::string, std::shared_ptr<const Schedule>> schedules_;
  std::map<std::pair<int, std::string>, SourceLocation> lines_;
  std::uint64_t visit_ = 0;
  Variable* newest_variable_ = nullptr;
  std::vector<std::weak_ptr<Node>> shared_;
};

using Lock = std::scoped_lock<runtime::RecursiveMutex>;

}  // namespace raddle::tensor
