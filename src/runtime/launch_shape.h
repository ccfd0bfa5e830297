#pragma once

namespace raddle::runtime {

/// How many threads run a task.
struct LaunchShape {
  bool parallel = false;  ///< Otherwise exactly one does.
  int max_threads = 0;    ///< On the CPU; 0 for all.
  int block_size = 1;     ///< On a GPU.
};

}  // namespace raddle::runtime
