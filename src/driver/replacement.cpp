#include "driver/replacement.h"

#include <fmt/core.h>

#include <utility>

#include "driver/annex.h"
#include "driver/observer.h"

namespace raddle::driver {
namespace {

class Guard : public Observer {
 public:
  Guard(const Device& device, Cover valid, const Cover& guarded, const Cover& stale, Arena& arena)
      : Observer(device), valid_(std::move(valid)), guarded_(guarded), stale_(stale), arena_(arena) {}

  Journal overwritten;

 private:
  void save(const Region& region) {
    valid_.add(region);
    if (guarded_.may_overlap(region)) overwritten.save(region.part(), arena_);
  }
  void launch(const Invocation& invocation, std::span<Bits> results) override {
    const std::vector<Use> uses = uses_of(invocation);
    for (const auto& [region, writes] : uses) {
      if (writes) save(region);
    }
    for (const Use& use : uses) read(use.region);
    submit(invocation, results);
  }
  void read(const Region& region) override {
    if (!stale_.may_overlap(region) || valid_.may_overlap(region)) return;
    throw Error(ErrorKind::argument,
                fmt::format("a replaced gradient reads {}, which its forward step did not use and a later step "
                            "overwrote; read it in the forward step too, so that the tape keeps it",
                            describe(region.whole())));
  }
  void write(const Region& region, const std::function<void()>& work) override {
    save(region);
    work();
  }
  void assign(const View& to, const View& from) override {
    read(Region(from));
    write(Region(to), [&] { to.assign(from); });
  }

  Cover valid_;
  const Cover& guarded_;
  const Cover& stale_;
  Arena& arena_;
};

}  // namespace

void Replacement::run_backward(const Device& device, const Cover& guarded, const Cover& stale, Arena& arena) const {
  const auto guard = std::make_shared<Guard>(device, used, guarded, stale, arena);
  {
    const ObserverScope guarding(guard);
    run_replaced(device, backward);
  }
  guard->overwritten.restore();
}

}  // namespace raddle::driver
