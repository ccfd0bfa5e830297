// Halos travel in one round: each piece, corners too, goes straight from its owner, so all of it can overlap with work.
// There is no agreement first, which would make every rank wait for all. Each message says what it holds instead.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "distributed/domain_state.h"

namespace raddle {

using namespace distributed;

namespace {

/// A checksum of the exchange's description.
using Header = std::uint64_t;

/// The cells in the message to or from each rank, in order.
using Contents = std::map<int, std::vector<View>>;

void add_parts(Contents& contents, const View& field, const std::map<int, std::vector<Box>>& boxes) {
  for (const auto& [rank, of_rank] : boxes) {
    for (const Box& box : of_rank) contents[rank].push_back(part_of(field, box));
  }
}

std::vector<Message> room_for(const Contents& contents) {
  std::vector<Message> messages;
  for (const auto& [rank, parts] : contents) {
    std::size_t bytes = sizeof(Header);
    for (const View& part : parts) bytes += packed_bytes(part);
    messages.push_back({rank, std::vector<std::byte>(bytes)});
  }
  return messages;
}

/// `copy` is `View::copy_to` or `View::copy_from`.
template <class Copy>
void for_each_part(const Contents& contents, Message& message, Copy copy) {
  std::byte* next = message.bytes.data() + sizeof(Header);
  for (const View& part : contents.at(message.rank)) {
    (part.*copy)(next);
    next += packed_bytes(part);
  }
}

}  // namespace

struct Exchange::State {
  Ranks ranks;
  std::string description;
  Box interior;
  std::vector<Box> rim;
  Contents awaited;
  /// Null once it is finished.
  std::shared_ptr<Messages> messages;
};

const HaloPlan& Domain::State::plan_for(const Indices& widths, Halo part) {
  if (const auto known = plans.find({widths, part}); known != plans.end()) return known->second;
  HaloPlan plan;
  const int self = ranks.rank();
  for (int rank = 0; rank < ranks.size(); ++rank) {
    for (const Piece& piece : partition.halo_of(rank, widths, part)) {
      if (rank == self && piece.owner == self) {
        plan.wrapped.push_back(piece);
      } else if (rank == self) {
        plan.received[piece.owner].push_back(piece.to);
      } else if (piece.owner == self) {
        plan.sent[rank].push_back(piece.from);
      }
    }
  }
  return plans[{widths, part}] = std::move(plan);
}

Exchange Domain::start_exchange(const std::vector<SplitCells>& fields, Halo part) const {
  const auto exchange = std::make_shared<Exchange::State>(Exchange::State{ranks()});
  std::string& description = exchange->description = part == Halo::whole ? "the halos of" : "the halos' faces of";
  Indices widest(extents().size());
  Contents sent;
  for (const auto& [field] : fields) {
    const Indices widths = state_->check_field(field);
    std::ranges::transform(widest, widths, widest.begin(), std::ranges::max);
    description += fmt::format(" {} ({}),", to_string(field.element_type()), fmt::join(widths, ", "));
    const HaloPlan& plan = state_->plan_for(widths, part);
    add_parts(sent, field, plan.sent);
    add_parts(exchange->awaited, field, plan.received);
    for (const Piece& piece : plan.wrapped) part_of(field, piece.to).assign(part_of(field, piece.from));
  }
  description += " on " + state_->description;
  exchange->interior = state_->partition.interior_of(ranks().rank(), widest);
  exchange->rim = outside(exchange->interior, state_->owned);

  exchange->messages = std::make_shared<Messages>(Messages{room_for(sent), room_for(exchange->awaited)});
  const Header header = checksum(description);
  for (Message& message : exchange->messages->outgoing) {
    std::memcpy(message.bytes.data(), &header, sizeof header);
    for_each_part(sent, message, &View::copy_to);
  }
  ranks().state().post(exchange->messages);
  return Exchange(exchange);
}

void Domain::exchange(const std::vector<SplitCells>& fields, Halo part) const { start_exchange(fields, part).finish(); }

void Domain::overlap(const std::vector<SplitCells>& fields, const std::function<void(const Box&)>& work,
                     Halo part) const {
  const Exchange exchange = start_exchange(fields, part);
  if (exchange.interior().cell_count() > 0) work(exchange.interior());
  exchange.finish();
  for (const Box& box : exchange.rim()) work(box);
}

const Box& Exchange::interior() const { return state_->interior; }
const std::vector<Box>& Exchange::rim() const { return state_->rim; }

void Exchange::finish() const {
  const std::shared_ptr<Messages> messages = std::exchange(state_->messages, nullptr);
  if (!messages) reject("this exchange is already finished");
  const Contents awaited = std::move(state_->awaited);
  state_->ranks.state().wait();
  const Header header = checksum(state_->description);
  for (const Message& message : messages->incoming) {
    if (std::memcmp(message.bytes.data(), &header, sizeof header) == 0) continue;
    reject(fmt::format("the ranks disagree: rank {} exchanges {}, but rank {} sent something else",
                       state_->ranks.rank(), state_->description, message.rank));
  }
  for (Message& message : messages->incoming) for_each_part(awaited, message, &View::copy_from);
}

}  // namespace raddle
