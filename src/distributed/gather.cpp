// All of a field's cells, to and from one rank.
#include <fmt/core.h>

#include "distributed/domain_state.h"

namespace raddle {

using namespace distributed;

namespace {

View borrow_packed(const std::byte* cells, const ValueType& element, Indices extents) {
  if (element.shape.rank > 0) extents.push_back(element.shape.rows);
  if (element.shape.rank > 1) extents.push_back(element.shape.columns);
  Indices strides(extents.size(), byte_size(element.scalar));
  for (std::size_t axis = extents.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * extents[axis];
  return View::borrow(const_cast<std::byte*>(cells), element, extents, strides, true);
}

/// One rank's part in a gather or a scatter.
struct Funnel {
  /// Gives the call's description.
  std::string prepare(const Domain::State& domain, std::string_view call, const View& field,
                      std::span<const std::byte> cells, int root) {
    domain.check_field(field);
    check_rank(domain.ranks, root);
    own = part_of(field, domain.owned);
    if (domain.ranks.rank() == root) {
      prepare_root(domain, cells);
    } else {
      blocks.push_back({root, std::vector<std::byte>(packed_bytes(own))});
    }
    return fmt::format("a {} of {} with root {}, on {}", call, to_string(field.element_type()), root,
                       domain.description);
  }

  void prepare_root(const Domain::State& domain, std::span<const std::byte> cells) {
    const std::size_t cell_bytes = packed_bytes(own) / own.cell_count();
    const std::size_t count = domain.partition.whole().cell_count();
    if (cells.size() % cell_bytes != 0 || cells.size() / cell_bytes != count) {
      reject(fmt::format("the root needs the domain's {} cells, but has {}", count, cells.size() / cell_bytes));
    }
    whole = borrow_packed(cells.data(), own.element_type(), domain.partition.extents);
    for (int rank = 0; rank < domain.ranks.size(); ++rank) {
      if (rank == domain.ranks.rank()) continue;
      blocks.push_back({rank, std::vector<std::byte>(domain.partition.owned_by(rank).cell_count() * cell_bytes)});
    }
  }

  View own;
  /// The caller's cells on the root, and empty elsewhere.
  View whole;
  /// On the root, room for each other rank's block. Elsewhere, for this rank's.
  std::vector<Message> blocks;
};

}  // namespace

void Domain::gather(const View& field, std::span<std::byte> cells, int root) const {
  Funnel funnel;
  ranks().state().agree([&] {
    std::string description = funnel.prepare(*state_, "gather", field, cells, root);
    funnel.whole ? part_of(funnel.whole, owned()).assign(funnel.own)
                 : funnel.own.copy_to(funnel.blocks.front().bytes.data());
    return description;
  });
  const auto messages = std::make_shared<Messages>();
  (funnel.whole ? messages->incoming : messages->outgoing) = std::move(funnel.blocks);
  ranks().state().post(messages);
  ranks().state().wait();
  for (const auto& [rank, bytes] : messages->incoming) part_of(funnel.whole, owned_by(rank)).copy_from(bytes.data());
}

void Domain::scatter(const View& field, std::span<const std::byte> cells, int root) const {
  Funnel funnel;
  ranks().state().agree([&] { return funnel.prepare(*state_, "scatter", field, cells, root); });
  const auto messages = std::make_shared<Messages>();
  (funnel.whole ? messages->outgoing : messages->incoming) = std::move(funnel.blocks);
  for (auto& [rank, bytes] : messages->outgoing) part_of(funnel.whole, owned_by(rank)).copy_to(bytes.data());
  ranks().state().post(messages);
  ranks().state().wait();
  funnel.whole ? funnel.own.assign(part_of(funnel.whole, owned()))
               : funnel.own.copy_from(messages->incoming.front().bytes.data());
}

}  // namespace raddle
