#include <thread>

#include "driver/fixture.h"
#include "driver/program_state.h"
#include "raddle/driver/tree.h"

namespace raddle::test {
namespace {

using lang::apply;
using lang::Expr;
using testing::ElementsAre;

class Launches : public BackEndTest {};

/// `to[i] = 1; to[i] += from[i]`, whose result shows whether `from` is `to`.
Program one_plus(const Device& device) {
  const View example = array_of(device, {0});
  return traced(device, [&](Trace& trace) {
    const lang::ArrayRef to = trace.array_parameter(example);
    const lang::ArrayRef from = trace.array_parameter(example);
    loop(to.extent(0), [&](const Expr& i) {
      at(to, i).store(number(1));
      at(to, i).store(apply(Opcode::add, {at(from, i).load(), at(to, i).load()}));
    });
  });
}

TEST_P(Launches, ArgumentsThatOverlapBehaveAsWritten) {
  const Device device = exact_device();
  const Program program = one_plus(device);
  const View a = array_of(device, Ints(100));
  launch(program, {a, array_of(device, counting(100))});
  EXPECT_EQ(contents(a), counting(100, 1));
  launch(program, {a, a});
  EXPECT_EQ(contents(a), Ints(100, 2));

  Ints host = counting(100);
  launch(program, {borrow(host.data(), 100), borrow(host.data(), 100, 1, false)});
  EXPECT_EQ(host, Ints(100, 2));
}

TEST_P(Launches, BorrowedArraysMayHaveAnyStrides) {
  const Program program = one_plus(exact_device());
  Ints table = counting(8, 10);
  launch(program, {borrow(table.data(), 4, 2), borrow(&table[7], 4, -2)});
  EXPECT_THAT(table, ElementsAre(18, 11, 16, 13, 14, 15, 12, 17));

  Ints reversed(3);
  launch(program, {borrow(&reversed[2], 3, -1), borrow(&table[1], 3, 0)});
  EXPECT_THAT(reversed, ElementsAre(12, 12, 12));
  launch(program, {borrow(nullptr, 0), borrow(nullptr, 0)});
}

TEST_P(Launches, ResultsComeBackAndAreZeroUnlessStored) {
  const Program program = traced(exact_device(), [](Trace& trace) {
    const Expr given = trace.value_parameter(ivec3);
    trace.add_result({Scalar::i8}).store(number(-3));
    static_cast<void>(trace.add_result({Scalar::f64}));
    trace.add_result(ivec3).store(apply(Opcode::neg, {given}));
  });
  std::vector<Bits> results(5, 99);
  program.launch(std::array<Argument, 3>{{{1}, {2}, {3}}}, results);
  EXPECT_THAT(results, ElementsAre(Bits(-3), 0, Bits(-1), Bits(-2), Bits(-3)));
}

TEST_P(Launches, RandomKeysDependOnlyOnTheSeedAndTheLaunch) {
  const auto keys = [](const Device& device) {
    const Program program =
        traced(device, [](Trace& trace) { trace.add_result({Scalar::u64}).store(lang::next_draw().key); });
    std::array<Bits, 2> drawn{};
    for (Bits& key : drawn) program.launch({}, {&key, 1});
    return drawn;
  };
  const std::array<Bits, 2> drawn = keys(GetParam().open({.random_seed = 5}));
  EXPECT_NE(drawn[0], drawn[1]);
  EXPECT_EQ(drawn, keys(Device(Arch::interpreter, {.random_seed = 5})));
  EXPECT_NE(drawn, keys(GetParam().open({.random_seed = 6})));
}

TEST_P(Launches, ThreadsShareAProgramButNotItsFrame) {
  const Device device = exact_device();
  const View example = array_of(device, {0});
  const Program sum = traced(device, [&](Trace& trace) {
    const lang::ArrayRef terms = trace.array_parameter(example);
    const lang::Place total = lang::declare(number(0));
    loop(terms.extent(0), [&](const Expr& i) { total.atomic(Opcode::add, at(terms, i).load()); });
    trace.add_result(i32).store(total.load());
  });
  std::vector<std::jthread> threads;
  for (int term = 1; term <= 4; ++term) {
    threads.emplace_back([&, term] {
      const std::vector terms{array_of(device, Ints(30000, term))};
      for (int turn = 0; turn < 5; ++turn) {
        Bits total = 0;
        sum.launch(arguments(terms), {&total, 1});
        EXPECT_EQ(total, 30000U * term);
      }
    });
  }
}

TEST_P(Launches, AProgramKeepsItsDeviceAndCapturesAlive) {
  Program count;
  {
    const Device device = exact_device();
    const View counter = array_of(device, {41});
    count = traced(device, [&](Trace& trace) {
      at(trace.capture(counter), number(0)).atomic(Opcode::add, number(1));
      EXPECT_EQ(trace.capture(counter).memory(), trace.capture(counter).memory());
      trace.add_result(i32).store(at(trace.capture(counter), number(0)).load());
    });
  }
  Bits result = 0;
  count.launch({}, {&result, 1});
  EXPECT_EQ(result, 42U);
}

RADDLE_TEST_ON(Launches, all_back_ends());

TEST(CodeCache, TwinsShareCodeUntilTheLastIsDropped) {
  const Device device(Arch::cpu);
  const auto set_to = [&](const View& field, int value) {
    const Program program = traced(device, [&](Trace& trace) {
      lang::set_location("twin.cpp", static_cast<int>(field.state().address % 1000));
      at(trace.capture(field), number(0)).store(number(value));
    });
    launch(program);
    return program.state().newest_variant.load()->code;
  };
  const View a = array_of(device, {0});
  const View b = array_of(device, {0});
  Device::State::Code code = set_to(a, 1);
  EXPECT_NE(set_to(b, 2), code);
  EXPECT_EQ(set_to(b, 1), code);
  EXPECT_THAT(contents(b), ElementsAre(1));
  const std::weak_ptr watcher = std::exchange(code, nullptr);
  EXPECT_TRUE(watcher.expired());
}

TEST(Program, RejectsTheWrongArguments) {
  const Device device(Arch::interpreter);
  const Program program = one_plus(device);
  const View good = array_of(device, {0});
  const auto with = [&](const View& first) { return [&, first] { launch(program, {first, good}); }; };
  std::int32_t cell = 0;
  EXPECT_THAT([&] { launch(program, {good}); }, fails_with("kernel 'example' takes 2 arguments, not 1"));
  EXPECT_THAT(with(View()), fails_with("argument 1 of kernel 'example' must be an array or a field"));
  EXPECT_THAT(with(array_of(Device(Arch::interpreter), {0})), fails_with("belongs to a different device"));
  EXPECT_THAT(with(View::allocate(device, ivec3, Extents{1})), fails_with("must hold i32, not vector(3, i32)"));
  EXPECT_THAT(with(View::allocate(device, i32, Extents{1, 1})), fails_with("must have rank 1, not 2"));
  EXPECT_THAT(with(View::allocate(device, i32, Extents{1}, Extents{3})), fails_with("must be passed as a field"));
  EXPECT_THAT(with(borrow(&cell, 1, 1, false)), fails_with("is read-only, but the kernel writes it"));
  EXPECT_THAT(with(borrow(&cell, 1LL << 31, 0)), fails_with("too long for the 32-bit indices"));
  EXPECT_THAT([&] { return borrow(&cell, 1LL << 40, 1LL << 40); }, fails_with("cannot fit in memory"));
  EXPECT_THAT([&] { return borrow(nullptr, 1); }, fails_with("cannot have a null address"));
  Bits result = 0;
  EXPECT_THAT([&] { program.launch(arguments({good, good}), {&result, 1}); }, fails_with("returns 0 scalars, not 1"));
  EXPECT_THAT([&] { return program.assembly({}); }, fails_with("the interpreter runs no assembly"));
  EXPECT_THAT([&] { launch(Program()); }, fails_with("the program is empty"));

  const Program takes_field = traced(device, [&](Trace& trace) { trace.field_parameter(good); });
  EXPECT_THAT([&] { launch(takes_field, {array_of(device, {0, 0})}); },
              fails_with("shape and layout that it was traced"));
  const Program takes_value = traced(device, [&](Trace& trace) { trace.value_parameter(i32); });
  EXPECT_THAT([&] { launch(takes_value, {good}); }, fails_with("must be a value, not an array"));
}

TEST(Remarks, SayThatASparseFieldPreventsTuning) {
  const Device device(Arch::cpu);
  LayoutTree tree;
  tree.place(tree.pointer(LayoutTree::root, std::array{0}, Extents{8}), i32);
  const View cells = tree.allocate(device).front();
  const Program program = traced(
      device, [&](Trace& trace) { loop(number(8), [&](const Expr& i) { at(trace.capture(cells), i).store(i); }); });
  EXPECT_FALSE(program.tune({}));
  EXPECT_THAT(program.remarks({}), testing::HasSubstr("not tuned: the kernel uses a sparse or quantised field"));
}

TEST(Trace, RejectsMisuse) {
  const Device device(Arch::interpreter);
  std::int32_t cell = 0;
  Trace trace(device, "example");
  EXPECT_THAT([&] { trace.capture(borrow(&cell, 1)); }, fails_with("cannot keep a borrowed array"));
  EXPECT_THAT([&] { trace.capture(array_of(Device(Arch::interpreter), {0})); }, fails_with("a different device"));
  trace.finish();
  EXPECT_THAT([&] { trace.finish(); }, fails_with("this trace has ended"));
  EXPECT_THAT([] { Trace::current(); }, fails_with("only inside a kernel"));
}

TEST(Device, SaysHowManyThreadsItChose) {
  EXPECT_GT(Device(Arch::cpu).options().threads, 0);
  EXPECT_EQ(Device(Arch::cpu, {.threads = 3}).options().threads, 3);
}

TEST(Device, RejectsBadOptions) {
  EXPECT_THAT([] { return Device(Arch::cpu, {.threads = -1}); }, fails_with("number of threads"));
  EXPECT_THAT([] { return Device(Arch::cpu, {.default_float = Scalar::i32}); }, fails_with("default types"));
  EXPECT_THAT([] { return Device(Arch::cpu, {.cpu_model = "z80"}); }, fails_with("no processor called 'z80'"));
}

}  // namespace
}  // namespace raddle::test
