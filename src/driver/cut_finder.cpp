#include "driver/cut_finder.h"

#include <fmt/core.h>

#include <algorithm>

#include "driver/annex.h"
#include "driver/device_of.h"

namespace raddle::driver {

void CutFinder::see_cut(const Region& region, const Cover& used, const Cover& computed) {
  const Region whole(region.whole());
  if (reported_.may_overlap(whole)) return;
  const auto warn = [&](const std::string& message) {
    reported_.add(whole);
    device_of(region.whole()).options().on_warning(message, {});
  };
  if (just_read_.may_overlap(region)) {
    return warn(
        fmt::format("a derivative stops at {}, which the host reads and then overwrites; do that in a kernel, "
                    "or under no_grad if a constant is meant",
                    describe(region.whole())));
  }
  // A range of subscripts does not tell which of its cells a kernel read.
  const auto is_wider = [&](const Region& hull) {
    return hull.may_overlap(region) && hull.cell_count() > region.cell_count();
  };
  if (computed.may_overlap(whole) || std::ranges::none_of(used.regions(), is_wider)) return;
  warn(
      fmt::format("the host writes cells of {} that a kernel may have read, so their new values get no gradient; "
                  "write them before the first kernel, or under no_grad if constants are meant",
                  describe(region.whole())));
}

}  // namespace raddle::driver
