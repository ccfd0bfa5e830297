#include "driver/segment.h"

namespace raddle::driver {

void Segment::write_starting_values() const {
  for (const auto& step : steps) {
    const auto* write = std::get_if<Write>(&step);
    if (write != nullptr && write->starts) write->region.part().assign(write->contents);
    const auto* launch = std::get_if<Launch>(&step);
    if (launch != nullptr && launch->starts) submit(launch->invocation);
  }
}

void Segment::run_again(Reel* reel) const {
  for (const auto& step : steps) {
    if (const auto* launch = std::get_if<Launch>(&step); launch != nullptr && reel != nullptr) {
      reel->launch(launch->invocation, uses_of(launch->invocation), launch->role, {}, Run::again);
    } else if (launch != nullptr) {
      if (!launch->starts) submit(silenced(launch->invocation));
    } else if (const auto* write = std::get_if<Write>(&step)) {
      if (reel != nullptr) reel->write(write->region, write->cuts);
      if (reel != nullptr || !write->starts) write->region.part().assign(write->contents);
    } else if (reel != nullptr) {
      reel->call(std::get<Call>(step).backward, *std::get<Call>(step).needs);
    }
  }
}

}  // namespace raddle::driver
