#include "runtime/backend.h"

namespace raddle::runtime {
namespace {

class PastEvent final : public Event {
 public:
  [[nodiscard]] bool is_done() const override { return true; }
  void synchronise() const override {}
  [[nodiscard]] double seconds_since(const Event& earlier) const override {
    return std::chrono::duration<double>(time_ - static_cast<const PastEvent&>(earlier).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

}  // namespace

std::unique_ptr<Event> Backend::mark(Stream* /*stream*/) {
  synchronise();
  return std::make_unique<PastEvent>();
}

}  // namespace raddle::runtime
