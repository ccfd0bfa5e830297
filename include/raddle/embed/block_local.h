#pragma once

#include <tuple>

#include "raddle/driver/block_local.h"
#include "raddle/embed/struct_members.h"

namespace raddle {

/// On a GPU, each block of threads of the next parallel loop keeps its part of the field or array in shared memory.
template <class Cells>
  requires requires(const Cells& cells) { cells.cells(); }
void block_local(const Cells& cells) {
  std::apply([](const auto&... member) { (block_local(member.cells()), ...); }, embed::leaves_of(cells));
}

}  // namespace raddle
