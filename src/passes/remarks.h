#pragma once

#include <string>
#include <vector>

#include "ir/locations.h"

namespace raddle::passes {

/// Tells the user what a scheduler made of a line.
struct Remark {
  ir::LocationId location;
  std::string text;
};
using Remarks = std::vector<Remark>;

}  // namespace raddle::passes
