// Threads, forks, interrupts, a lack of memory, and kernels past the limits.
#include <alloca.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "raddle/raddle.h"
#include "raddle/tensor/functions.h"
#include "runtime/cpu/stack.h"
#include "support/back_ends.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::AllOf;
using testing::HasSubstr;
using testing::Throws;
using testing::ThrowsMessage;

class Survival : public BackEndTest {};
RADDLE_TEST_ON(Survival, all_back_ends());

auto make_sum(const Device& device, int scale) {
  return Kernel(device, [scale](const Int& count) {
    Var total = 0;
    parallel_for(count, [&](const Int& i) { total += i % 2 * scale; });
    return Int(total);
  });
}

double tensor_sum(const Device& device, std::int64_t size) {
  return static_cast<double>(tensor::sum(tensor::full(device, {size}, 1.0) + 1.0).item().real);
}

template <class Check>
bool holds_in_a_child(const Check& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_P(Survival, CompilesAndLaunchesFromManyThreads) {
  const Device device = exact_device();
  const auto shared = make_sum(device, 1);
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([&, number] {
      const auto own = make_sum(device, number);
      for (int turn = 0; turn < 5; ++turn) {
        EXPECT_EQ(shared(2000) + own(2000), 1000 * (1 + number));
        EXPECT_EQ(tensor_sum(device, 10 + (number % 2)), 20 + (2 * (number % 2)));
      }
    });
  }
}

TEST(Fork, LeavesTheCpuUsableThoughOtherThreadsWereBusy) {
  const Device device(Arch::cpu, {.cache = {.enabled = false}});
  const auto shared = make_sum(device, 1);
  const auto work = [&](int turn) {
    return shared(2'000'000) + make_sum(device, turn)(2) == 1'000'000 + turn &&
           tensor_sum(device, 1 + turn) == 2 + (2 * turn);
  };
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int turn = 0; !stop.stop_requested(); ++turn) EXPECT_TRUE(work(turn));
  });
  for (int turn = 0; turn < 8; ++turn) EXPECT_TRUE(holds_in_a_child([&] { return work(turn); }));
}

TEST_P(Survival, RefusesAGpuInAForkedChild) {
  if (!GetParam().is_gpu()) GTEST_SKIP() << "only a GPU is lost";
  const Device device = exact_device();
  const auto sum = make_sum(device, 1);
  EXPECT_EQ(sum(10), 5);
  const auto is_refused = testing::Matches(ThrowsMessage<Error>(HasSubstr("was forked")));
  EXPECT_TRUE(holds_in_a_child([&] {
    return is_refused([&] { return sum(10); }) && is_refused([&] { return Field<int>(device, {4}); }) &&
           is_refused([] { return exact_device(); }) && make_sum(Device(Arch::cpu), 1)(10) == 5;
  }));
  EXPECT_EQ(sum(10), 5);
}

TEST_P(Survival, StopsAtAnInterruptAndGoesOnAfterIt) {
  const Device device = exact_device();
  const Field<int> x(device, {1});
  const Kernel step(device, [&] { x[0] += 1; });
  std::atomic<bool> stop = true;
  const InterruptScope scope(stop);
  EXPECT_THAT(step, Throws<Interrupted>());
  EXPECT_EQ(Profiler(device).compile_times().code_generation.count, 0);

  stop = false;
  const Recording recording = record(device, [&] { step(); });
  int launches = 0;
  try {
    for (; launches < 100; ++launches) {
      stop = launches == 3;
      step();
    }
  } catch (const Interrupted&) {
    step();
  }
  EXPECT_THAT([&] { recording.replay(); }, Throws<Interrupted>());
  std::async(std::launch::async, step).get();
  stop = false;
  EXPECT_EQ(x.get({0}), 5);
}

TEST_P(Survival, AnInterruptedTapePutsBackThePresentValues) {
  const Device device = exact_device();
  const Field<float, 0> x(device);
  x.with(Derivative::gradient);
  const Kernel square(device, [&] { x() *= x(); });
  std::atomic<bool> stop = false;
  const InterruptScope scope(stop);
  Tape tape(device);
  x.fill(2);
  square();
  with_gradient(device, [] {}, [&] { stop = true; });
  square();
  EXPECT_THAT([&] { tape.backward(); }, Throws<Interrupted>());
  stop = false;
  EXPECT_EQ(x.get({}), 16);
}

TEST_P(Survival, GoesOnAfterRunningOutOfMemory) {
  const Device device = exact_device();
  constexpr std::int64_t too_many = std::int64_t{1} << 46;
  const auto runs_out = ThrowsMessage<Error>(HasSubstr("out of memory"));
  EXPECT_THAT([&] { return Field<int>(device, {too_many}); }, runs_out);
  EXPECT_THAT([&] { tensor::realise({tensor::full(device, {too_many}, 1.0) + 1.0}); }, runs_out);
  EXPECT_EQ(make_sum(device, 1)(10), 5);
  EXPECT_EQ(tensor_sum(device, 4), 8);
}

void nest(int depth, const Var<int>& x) {
  if (depth > 0) if_(x > depth, [&] { nest(depth - 1, x); });
}

Int inline_endlessly(const Int& n) {
  return Function([](const Int& m) { return inline_endlessly(m + 1); })(n);
}

auto refuses(const char* text) { return ThrowsMessage<Error>(AllOf(HasSubstr(text), HasSubstr("survival_test.cpp"))); }

TEST(Limits, RefuseWithTheUsersLine) {
  const Device device(Arch::cpu);
  const Kernel nested(device, [](const Int& n) { nest(5000, Var(n)); });
  EXPECT_THAT([&] { nested(1); }, refuses("nests more than 1000 deep"));

  const Kernel inlined(device, [](const Int& n) { return inline_endlessly(n); });
  EXPECT_THAT([&] { inlined(1); }, refuses("inlined more than 500 deep"));

  const Kernel unrolled(device, [](const Int& n) {
    for (Var x = n;;) x = x * x;
  });
  EXPECT_THAT([&] { unrolled(1); }, refuses("grown past 1000000 operations"));
  EXPECT_EQ(make_sum(device, 1)(10), 5);
}

TEST(Limits, RefuseBeforeASmallStackOverflows) {
  const Device device(Arch::cpu);
  const Kernel nested(device, [](const Int& n) { nest(900, Var(n)); });
  const Kernel inlined(device, [](const Int& n) { return inline_endlessly(n); });
  std::async(std::launch::async, [&] {
    void* volatile used_up = alloca(runtime::cpu::stack_left().value_or(0) - (64 << 10));
    ASSERT_NE(used_up, nullptr);
    EXPECT_THAT([&] { nested(1); }, refuses("too deeply for this thread's stack"));
    EXPECT_THAT([&] { inlined(1); }, refuses("too deeply for this thread's stack"));
  }).get();
}

}  // namespace
}  // namespace raddle::test
