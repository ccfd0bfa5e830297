#pragma once

#include <numeric>
#include <vector>

#include "ir/builder.h"

namespace raddle::passes {

/// A vector of these scalars, in shuffles that cost nothing on a machine which keeps each lane in a register of its
/// own.
inline ir::Value pack(ir::Builder& out, const ir::Values& scalars) {
  const int lanes = static_cast<int>(scalars.size());
  ir::Value vector = out.splat(scalars[0], lanes);
  for (int lane = 1; lane < lanes; ++lane) {
    std::vector<int> pattern(lanes);
    std::iota(pattern.begin(), pattern.end(), 0);
    pattern[lane] = lanes;
    vector = out.shuffle(vector, out.splat(scalars[lane], lanes), std::move(pattern));
  }
  return vector;
}

}  // namespace raddle::passes
