#pragma once

#include <map>
#include <string>
#include <utility>

#include "distributed/partition.h"

namespace raddle {
namespace distributed {

/// What one rank sends and receives for a field. The maps are by the other rank.
struct HaloPlan {
  std::map<int, std::vector<Box>> sent;
  std::map<int, std::vector<Box>> received;
  /// Those that come round a periodic axis from the rank itself.
  std::vector<Piece> wrapped;
};

/// The cells of a box that lies in the view's range of indices.
View part_of(const View& view, const Box& box);
std::size_t packed_bytes(const View& view);
void check_rank(const Ranks& ranks, int rank);

}  // namespace distributed

struct Domain::State {
  /// Gives the widths of its halo. Throws unless it is a field of the domain, and may now go through the host.
  distributed::Indices check_field(const View& field) const;  // NOLINT(modernize-use-nodiscard)
  const distributed::HaloPlan& plan_for(const distributed::Indices& widths, Halo part);

  Ranks ranks;
  distributed::Partition partition;
  Box owned;
  std::string description;
  std::map<std::pair<distributed::Indices, Halo>, distributed::HaloPlan> plans;
};

}  // namespace raddle
