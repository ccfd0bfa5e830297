// A scatter whose addresses come straight from vectors waits for each of them, and so do the loads after it, which may
// be of the same cell. Addresses that were stored several gangs ago are known at once.
#pragma once

#include <functional>

#include "passes/cpu/lanes.h"

namespace raddle::passes {

/// Holds back the operands of one update in a task, and applies many gangs' worth in one loop.
class UpdateQueue {
 public:
  using Apply = std::function<void(ir::Value offset, ir::Value value)>;

  /// Whether the offsets come from floats, as a histogram's do. Others are ready soon enough without a queue.
  static bool pays(const ir::Function& function, ir::Value offset);

  /// Emits the queuing of a gang whose lanes are all on.
  UpdateQueue(ir::Builder& out, Gang& gang, ir::Value offset, ir::Value value, Apply apply);

  /// Applies what is left after a worker's last gang.
  void flush();

 private:
  void apply_at(ir::Value place);

  ir::Builder& out_;
  Apply apply_;
  ir::MemoryId length_;
  ir::MemoryId offsets_;
  ir::MemoryId values_;  ///< None if the whole task has one value.
  ir::Value only_value_;
};

}  // namespace raddle::passes
