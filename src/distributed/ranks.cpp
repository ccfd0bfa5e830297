#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <exception>
#include <mutex>

#include "algorithms/scan.h"
#include "distributed/ranks_state.h"
#include "ir/ops.h"
#include "runtime/fork.h"

namespace raddle {

using namespace distributed;

namespace {

class Alone final : public Transport {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  void send(int /*to*/, std::span<const std::byte> /*message*/) override { no_neighbour(); }
  void receive(int /*from*/, std::span<std::byte> /*message*/) override { no_neighbour(); }
  void wait() override {}
  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    std::ranges::copy(own, all.begin());
  }

 private:
  [[noreturn]] static void no_neighbour() { throw Error(ErrorKind::internal, "a lone rank has no messages"); }
};

template <class T>
std::vector<T> from_all(const Ranks::State& ranks, std::span<const T> own) {
  std::vector<T> all(own.size() * ranks.size);
  ranks.transport->all_gather(std::as_bytes(own), std::as_writable_bytes(std::span(all)));
  return all;
}

template <class T>
std::vector<T> one_from_each(const Ranks::State& ranks, const T& own) {
  return from_all(ranks, std::span<const T>(&own, 1));
}

/// Ends with a zero.
using Text = std::array<char, 256>;

Text cut_to_fit(std::string_view text) {
  Text fixed{};
  text.copy(fixed.data(), fixed.size() - 1);
  return fixed;
}

/// Calls `start` with pieces that a transport can take.
void in_pieces(std::span<std::byte> bytes, const std::function<void(std::span<std::byte>)>& start) {
  for (std::size_t done = 0; done < bytes.size(); done += Transport::max_bytes) {
    start(bytes.subspan(done, std::min(Transport::max_bytes, bytes.size() - done)));
  }
}

void keep_for_good(const std::vector<std::shared_ptr<Messages>>& messages) {
  static auto* const kept = new std::vector<std::shared_ptr<Messages>>;
  static runtime::BriefMutex mutex;
  const std::scoped_lock lock(mutex);
  kept->insert(kept->end(), messages.begin(), messages.end());
}

}  // namespace

std::uint32_t distributed::checksum(std::string_view text) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

Ranks::State::State(std::unique_ptr<Transport> transport) : transport(std::move(transport)) {
  if (rank < 0 || rank >= size) reject(fmt::format("a transport cannot be rank {} of {}", rank, size));
  Text host{};
  gethostname(host.data(), host.size() - 1);
  const std::vector<Text> hosts = one_from_each(*this, host);
  local_rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + rank, host));
  local_size = static_cast<int>(std::ranges::count(hosts, host));
}

Ranks::State::~State() {
  // Waiting could hang, and the transport's library may yet write to them.
  if (!in_flight_.empty()) keep_for_good(in_flight_);
}

void Ranks::State::agree(const std::function<std::string()>& prepare) const {
  constexpr std::int64_t failed = -1;
  std::string text;
  std::exception_ptr failure;
  try {
    text = prepare();
  } catch (const std::exception& error) {
    text = error.what();
    failure = std::current_exception();
  }
  const std::vector<std::int64_t> calls = one_from_each(*this, failure ? failed : checksum(text));
  auto odd = std::ranges::find(calls, failed);
  if (odd == calls.end()) odd = std::ranges::find_if(calls, [&](std::int64_t call) { return call != calls[0]; });
  if (odd == calls.end()) return;

  const std::vector<Text> texts = one_from_each(*this, cut_to_fit(text));
  if (failure) std::rethrow_exception(failure);
  const auto other = odd - calls.begin();
  if (*odd == failed) reject(fmt::format("rank {} failed: {}", other, texts[other].data()));
  reject(fmt::format("the ranks disagree: rank 0 asks for {}, but rank {} for {}", texts[0].data(), other,
                     texts[other].data()));
}

std::vector<Bits> Ranks::State::combine(Scalar scalar, std::span<const Bits> own, Opcode combiner) const {
  std::vector<Bits> all = from_all(*this, own);
  for (std::size_t next = own.size(); next < all.size(); ++next) {
    Bits& total = all[next % own.size()];
    total = ir::evaluate(combiner, scalar, std::array{total, all[next]});
  }
  all.resize(own.size());
  return all;
}

void Ranks::State::post(const std::shared_ptr<Messages>& messages) {
  if (messages->incoming.empty() && messages->outgoing.empty()) return;
  in_flight_.push_back(messages);
  for (Message& message : messages->incoming) {
    in_pieces(message.bytes, [&](std::span<std::byte> piece) { transport->receive(message.rank, piece); });
  }
  for (Message& message : messages->outgoing) {
    in_pieces(message.bytes, [&](std::span<std::byte> piece) { transport->send(message.rank, piece); });
  }
}

void Ranks::State::wait() {
  if (in_flight_.empty()) return;
  try {
    transport->wait();
  } catch (const Error& error) {
    throw Error(error.kind(), error.message() + "; do all ranks exchange the same fields, in the same order?");
  }
  in_flight_.clear();
}

Ranks::Ranks() : Ranks(std::make_unique<Alone>()) {}

Ranks::Ranks(std::unique_ptr<Transport> transport) {
  if (!transport) reject("the transport is null");
  state_ = std::make_shared<State>(std::move(transport));
}

int Ranks::rank() const { return state_->rank; }
int Ranks::size() const { return state_->size; }
int Ranks::local_rank() const { return state_->local_rank; }
int Ranks::local_size() const { return state_->local_size; }

void Ranks::barrier() const {
  state_->agree([] { return "a barrier"; });
}

void Ranks::fail(const std::string& problem) const {
  state_->agree([&]() -> std::string { reject(problem); });
}

std::vector<Bits> Ranks::reduce(const ValueType& type, std::span<const Bits> components, Opcode combiner) const {
  state_->agree([&] {
    algorithms::check_combiner(combiner, type);
    if (std::ssize(components) != type.shape.size()) {
      reject(fmt::format("{} does not have {} components", to_string(type), components.size()));
    }
    return fmt::format("the `{}` of a value of {}", name(combiner), to_string(type));
  });
  return state_->combine(type.scalar, components, combiner);
}

}  // namespace raddle
