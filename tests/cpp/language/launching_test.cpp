// Recordings, streams, concurrent loops and tuning.
#include <gmock/gmock.h>

#include "language/language.h"
#include "support/fails_with.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::HasSubstr;

auto make_affine() {
  return Kernel([](const Array<int>& x, const Int& scale, const Int& shift) {
    parallel_for(x.size(), [&](const Int& i) { x[i] = x[i] * scale + shift; });
  });
}

TEST_P(Language, ReplaysLaunchesFillsAndCopiesThatOutliveTheirOwners) {
  const Device device = exact_device();
  const Field<int> x(device, {100});
  const Recording step = record(device, [&] {
    const Field<int> spare(device, {100});
    spare.view().assign(x.view());
    Field<int>(spare.view().slice(0, 50, 0, 2)).fill(7);
    Field<int>(spare.view().slice(90, 10)).fill(1);
    make_affine()(spare, 2, 1);
    x.view().assign(spare.view());
    x.view().slice(1, 2).assign(x.view().slice(0, 2));
  });
  EXPECT_EQ(x.get({0}), 0);
  step.replay();
  step.replay();
  EXPECT_THAT((std::array{x.get({0}), x.get({1}), x.get({2}), x.get({3}), x.get({99})}),
              testing::ElementsAre(15, 15, 31, 3, 3));
}

TEST_P(Language, RefusesToRecordTheHostAndStaysUsable) {
  const Device device = exact_device();
  const Field<int> x(device, {4});
  const auto affine = make_affine().on(device);
  std::vector<int> host(4);
  Recorder recorder(device);
  EXPECT_THAT([&] { affine(host, 1, 1); }, fails_with("launching_test.cpp"));
  EXPECT_THAT([&] { return x.get({0}); }, fails_with("a recording cannot read an array from the host"));
  affine(x, 1, 5);
  recorder.finish().replay();
  EXPECT_THAT([&] { return recorder.finish(); }, fails_with("this recording has already ended"));
  EXPECT_THAT([] { Recording().replay(); }, fails_with("the recording is empty"));
  {
    const Recorder abandoned(device);
    affine(x, 0, 0);
  }
  EXPECT_EQ(x.get({0}), 5);
}

TEST_P(Language, OrdersStreamsByEvents) {
  const Device device = exact_device();
  const Field<int> x(device, {1000});
  const auto affine = make_affine();
  const Stream first(device);
  const Stream second(device);
  const Event start = record_event(device);
  {
    const StreamScope scope(first);
    x.fill(3);
    affine(x, 2, 0);
  }
  second.wait_for(first.record_event());
  {
    const StreamScope scope(second);
    affine(x, 1, 1);
  }
  const Event end = second.record_event();
  second.synchronise();
  EXPECT_TRUE(end.is_done());
  EXPECT_GT(end.seconds_since(start), 0);
  EXPECT_EQ(x.get({999}), 7);

  Stream moved(device);
  const Stream taker = std::move(moved);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_THAT([&] { const StreamScope scope(moved); }, fails_with("the stream was moved from"));
}

TEST_P(Language, RunsLoopsConcurrentlyUnlessTheyConflict) {
  const Device device = exact_device();
  const Field<int> a(device, {500});
  const Field<int> b(device, {500});
  const Kernel both = [](const Array<int>& first, const Array<int>& second) {
    parallel_for(first.size(), [&](const Int& i) { first[i] += i; });
    parallel_for(second.size(), [&](const Int& i) { second[499 - i] *= 2; }, {.concurrent = true});
  };
  b.fill(1);
  both(a, b);
  both(a, a);
  EXPECT_THAT((std::array{a.get({499}), b.get({0})}), testing::ElementsAre(4 * 499, 2));
  if (GetParam().arch == Arch::interpreter) return;
  EXPECT_THAT(both.remarks(a, b), HasSubstr(": concurrent with what comes before"));
  EXPECT_THAT(both.remarks(a, a), HasSubstr(": not concurrent: it shares memory that is written"));
}

TEST_P(Language, TunesOnCopies) {
  const Device device = exact_device();
  const Field<int> total(device, {1});
  std::vector<int> host(200, 1);
  const Kernel sum(device, [&](const Array<int>& x) {
    parallel_for(x.size(), [&](const Int& i) {
      total[0] += x[i];
      x[i] = 0;
    });
    return Int(total[0]);
  });
  const bool compiles = GetParam().arch != Arch::interpreter;
  EXPECT_EQ(sum.tune(host), compiles);
  EXPECT_FALSE(sum.tune(host));
  EXPECT_EQ(sum.remarks(host).find("tuned: ") != std::string::npos, compiles);
  EXPECT_EQ(sum(host), 200);
}

TEST_P(Language, TunesAtTheFirstLaunchIfTheDeviceIsAskedTo) {
  DeviceOptions options = exact_device().options();
  options.autotune = true;
  const Device device(GetParam().arch, options);
  const Field<int> x(device, {200});
  const Kernel count(device, [&] { parallel_for(200, [&](const Int& i) { x[i] += 1; }); });
  count();
  EXPECT_EQ(count.remarks().find("tuned: ") != std::string::npos, GetParam().arch != Arch::interpreter);
  EXPECT_EQ(x.get({199}), 1);
}

}  // namespace
}  // namespace raddle::test
