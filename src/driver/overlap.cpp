#include <algorithm>
#include <cstdlib>

#include "driver/view_state.h"

namespace raddle::driver {
namespace {

template <class Visit>
void for_each_stride(const View::State& view, Visit visit) {
  for (const Layout::Axis& axis : view.layout.axes) {
    for (const auto& [extent, stride] : axis.digits) {
      if (extent > 1) visit(extent, static_cast<std::uint64_t>(std::abs(stride)) * byte_size(view.element.scalar));
    }
  }
}

/// The view's bytes, taken modulo the period, lie within this many of its lowest.
std::uint64_t footprint(const View::State& view, std::uint64_t period) {
  std::uint64_t bytes = byte_size(view.element.scalar);
  for_each_stride(view, [&](std::int64_t extent, std::uint64_t stride) {
    if (stride % period != 0) bytes += (extent - 1) * stride;
  });
  return bytes;
}

/// Columns of one table, and members of one array of structs, keep to different parts of each row.
bool interleave(const View::State& lower, const View::State& higher) {
  bool apart = false;
  for_each_stride(lower, [&](std::int64_t /*extent*/, std::uint64_t period) {
    if (period == 0) return;
    const std::uint64_t gap = (higher.low - lower.low) % period;
    apart = apart || (footprint(lower, period) <= gap && gap + footprint(higher, period) <= period);
  });
  return apart;
}

}  // namespace

bool may_overlap(const View::State& a, const View::State& b) {
  if (a.sparse || a.quantised || b.sparse || b.quantised) return virtual_views_overlap(a, b);
  if (a.high <= b.low || b.high <= a.low) return false;
  if (a.buffer && a.buffer == b.buffer && std::min(a.member, b.member) != View::State::several_members) {
    constexpr int all = View::State::all_components;
    if (a.member != b.member || (a.component != b.component && a.component != all && b.component != all)) return false;
  }
  return !(a.low <= b.low ? interleave(a, b) : interleave(b, a));
}

}  // namespace raddle::driver
