#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

#include "algorithms/library_kernel.h"
#include "algorithms/scan.h"
#include "distributed/domain_state.h"
#include "driver/observer.h"
#include "driver/view_state.h"

namespace raddle {

using namespace distributed;

View distributed::part_of(const View& view, const Box& box) {
  // The first slice moves every origin to 0.
  const Indices origins = view.origins();
  View part = view.slice(box.begin[0], box.end[0] - box.begin[0]);
  for (int axis = 1; axis < view.rank(); ++axis) {
    part = part.slice(box.begin[axis] - origins[axis], box.end[axis] - box.begin[axis], axis);
  }
  return part;
}

std::size_t distributed::packed_bytes(const View& view) {
  const auto [scalar, shape] = view.element_type();
  return view.cell_count() * shape.size() * byte_size(scalar);
}

void distributed::check_rank(const Ranks& ranks, int rank) {
  if (rank < 0 || rank >= ranks.size()) reject(fmt::format("there is no rank {} among {}", rank, ranks.size()));
}

Indices Domain::State::check_field(const View& field) const {
  const Device& device = algorithms::device_of(field);
  driver::refuse_virtual(field.state(), "be split over ranks");
  driver::refuse_in_recording(device.state(), "hold messages between ranks");
  if (driver::is_observed(device)) reject("a derivative cannot follow cells between ranks");
  if (!field.is_strided()) reject("a field that is laid out in blocks cannot be split over ranks");

  const Indices origins = field.origins();
  const Indices extents = field.extents();
  Indices widths(origins.size());
  bool fits = origins.size() == owned.begin.size();
  for (std::size_t axis = 0; fits && axis < widths.size(); ++axis) {
    widths[axis] = owned.begin[axis] - origins[axis];
    fits = widths[axis] >= 0 && origins[axis] + extents[axis] == owned.end[axis] + widths[axis];
  }
  if (fits) return widths;
  reject(
      fmt::format("this field has ({}) cells from ({}), so it is not one of the domain's: rank {} has ({}) from ({})",
                  fmt::join(extents, ", "), fmt::join(origins, ", "), ranks.rank(), fmt::join(owned.extents(), ", "),
                  fmt::join(owned.begin, ", ")));
}

Domain::Domain(const Ranks& ranks, const Indices& extents, const DomainOptions& options)
    : state_(std::make_shared<State>(State{ranks})) {
  ranks.state().agree([&] {
    const Partition& partition = state_->partition = Partition(ranks.size(), extents, options);
    const std::vector<int> periodic(partition.periodic.begin(), partition.periodic.end());
    state_->owned = partition.owned_by(ranks.rank());
    return state_->description = fmt::format("a domain of ({}) in ({}) blocks, periodic ({})", fmt::join(extents, ", "),
                                             fmt::join(partition.blocks, ", "), fmt::join(periodic, ", "));
  });
}

const Ranks& Domain::ranks() const { return state_->ranks; }
const Indices& Domain::extents() const { return state_->partition.extents; }
std::int64_t Domain::cell_count() const { return state_->partition.whole().cell_count(); }
const std::vector<int>& Domain::blocks() const { return state_->partition.blocks; }
Box Domain::owned() const { return state_->owned; }

Box Domain::owned_by(int rank) const {
  check_rank(ranks(), rank);
  return state_->partition.owned_by(rank);
}

Box Domain::with_halo(const Indices& halo, std::string_view element) const {
  Box box = owned();
  ranks().state().agree([&] {
    const Indices widths = for_each_axis(halo, extents().size(), "a halo");
    for (std::size_t axis = 0; axis < widths.size(); ++axis) {
      if (widths[axis] < 0 || widths[axis] > std::numeric_limits<int>::max() - extents()[axis]) {
        reject(fmt::format("a halo cannot be {} cells wide", widths[axis]));
      }
      box.begin[axis] -= widths[axis];
      box.end[axis] += widths[axis];
    }
    return fmt::format("a field of {} with a halo of ({}), on {}", element, fmt::join(widths, ", "),
                       state_->description);
  });
  return box;
}

View Domain::allocate(const Device& device, const ValueType& element, const Indices& halo, StructLayout layout) const {
  const Box box = with_halo(halo, to_string(element));
  View cells;
  ranks().state().agree([&] {
    cells = embed::allocate(device, element, box.extents(), box.begin, layout);
    return "a field's memory";
  });
  return cells;
}

std::vector<Bits> Domain::reduce(const View& field, Opcode combiner) const {
  std::vector<Bits> own;
  ranks().state().agree([&] {
    state_->check_field(field);
    own = algorithms::reduce_all(part_of(field, state_->owned), combiner);
    return fmt::format("the `{}` of a field of {}, on {}", name(combiner), to_string(field.element_type()),
                       state_->description);
  });
  return ranks().state().combine(field.element_type().scalar, own, combiner);
}

}  // namespace raddle
