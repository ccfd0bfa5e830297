// Each way that a loop is dealt to threads, and each place that its accumulates go.

#include "driver/fixture.h"
#include "support/ptxas.h"

namespace raddle::test {
namespace {

using enum Opcode;
using lang::apply;
using lang::Expr;
using testing::HasSubstr;
using testing::Not;

class Scheduling : public BackEndTest {};

TEST_P(Scheduling, ABoxWithRunTimeBoundsIsVisitedOnce) {
  const Device device = exact_device();
  const View visits = View::allocate(device, i32, Extents{9, 40, 37}, Extents{-2, 0, 0});
  const Program program = traced(device, [&](Trace& trace) {
    const Expr rows = trace.value_parameter(i32);
    const Expr columns = trace.value_parameter(i32);
    const std::array<lang::Range, 3> box{{{number(-2), number(7)}, {number(0), rows}, {number(3), columns}}};
    const std::vector<Expr> cell = lang::begin_for(box);
    trace.capture(visits).at(cell).atomic(add, number(1));
    lang::end_loop();
  });
  for (const auto& [rows, columns] : {std::pair(40, 37), {1, 4}, {13, 20}, {0, 9}, {-4, -4}}) {
    visits.fill(Ints{0}.data());
    program.launch(std::array<Argument, 2>{{{static_cast<Bits>(rows)}, {static_cast<Bits>(columns)}}});
    Ints wanted(9 * 40 * 37);
    for (int cell = 0; cell < std::ssize(wanted); ++cell) {
      wanted[cell] = cell / 37 % 40 < rows && cell % 37 >= 3 && cell % 37 < columns ? 1 : 0;
    }
    EXPECT_EQ(contents(visits), wanted) << rows << " by " << columns;
  }
}

TEST_P(Scheduling, ABoundMayComeFromMemory) {
  const Device device = exact_device();
  const View cells = array_of(device, Ints(9000));
  const View count = array_of(device, {8191});
  launch(traced(device, [&](Trace& trace) {
    loop(at(trace.capture(count), number(0)).load(), [&](const Expr& i) { at(trace.capture(cells), i).store(i); });
  }));
  Ints wanted = counting(8191);
  wanted.resize(9000);
  EXPECT_EQ(contents(cells), wanted);
}

TEST_P(Scheduling, ReductionsHoldForAnyBlockSize) {
  const Device device = exact_device();
  for (const int block_size : {0, 1, 96, 1024}) {
    const View totals = array_of(device, {5, 1 << 20, -1, 0});
    const View reals = View::allocate(device, {Scalar::f64}, {});
    launch(traced(device, [&](Trace& trace) {
      const auto body = [&](const Expr& i) {
        int cell = 0;
        for (const Opcode combiner : {add, min, max, bit_xor}) {
          at(trace.capture(totals), number(cell++)).atomic(combiner, apply(add, {i, number(2)}));
        }
        trace.capture(reals).at({}).atomic(add, i);
      };
      loop(number(4999), body, {.block_size = block_size});
    }));
    EXPECT_THAT(contents(totals), testing::ElementsAre(5 + (5000 * 5001 / 2) - 1, 2, 5000, 5001));
    EXPECT_THAT(contents<double>(reals), testing::ElementsAre(4998 * 4999 / 2));
  }
}

TEST_P(Scheduling, AReductionThatNeverRunsTouchesNothing) {
  const Device device = exact_device();
  const View totals = View::allocate(device, {Scalar::f32}, Extents{1});
  const View flags = array_of(device, Ints(700));
  for (const Opcode combiner : {add, min}) {
    const Program program = traced(device, [&](Trace& trace) {
      const Expr far_away = trace.value_parameter(i32);
      loop(number(700), [&](const Expr& i) {
        lang::begin_if(at(trace.capture(flags), i).load());
        at(trace.capture(totals), far_away).atomic(combiner, number(-1));
        lang::end_if();
      });
    });
    program.launch(std::array<Argument, 1>{{{1 << 29}}});
    EXPECT_THAT(contents<float>(totals), testing::ElementsAre(0));
  }
}

Program histogram(const Device& device, const View& bins, int samples) {
  return traced(device, [&](Trace& trace) {
    loop(number(samples), [&](const Expr& i) {
      const Expr bin = apply(rem, {apply(mul, {i, i}), number(bins.cell_count())});
      at(trace.capture(bins), bin).atomic(add, number(1));
    });
  });
}

TEST_P(Scheduling, HistogramsOfAnySizeCountEverySample) {
  const Device device = exact_device();
  constexpr int samples = 20011;
  for (const int size : {7, 1000, 30000}) {
    Ints wanted(size, 3);
    const View bins = array_of(device, wanted);
    launch(histogram(device, bins, samples));
    for (int i = 0; i < samples; ++i) ++wanted[i * i % size];
    EXPECT_EQ(contents(bins), wanted) << size << " bins";
  }
}

/// `cells[i] = (cells[i] + 1).zxy`, and then perhaps `cells[i * 1].x += 100` through an index that hides its meaning.
Program rotation(const Device& device, const View& cells, bool as_field, bool touches_again) {
  return traced(device, [&](Trace& trace) {
    const lang::ArrayRef array = as_field ? trace.field_parameter(cells) : trace.array_parameter(cells);
    const Expr one = at(trace.capture(array_of(device, {1})), number(0)).load();
    loop(array.extent(0), [&](const Expr& i) {
      at(array, i).store(lang::pick(apply(add, {at(array, i).load(), one}), std::array{2, 0, 1}, ivec3.shape));
      if (!touches_again) return;
      const lang::Place x = at(array, apply(mul, {i, one})).element(std::array{number(0)});
      x.store(apply(add, {x.load(), number(100)}));
    });
  });
}

TEST_P(Scheduling, StoresOfVectorsLandOnTimeAndNowhereElse) {
  const Device device = exact_device();
  for (const auto& [size, as_field, touches_again] :
       {std::tuple(1001, false, false), {1001, false, true}, {262200, true, false}}) {
    Ints cells = counting(3 * (size + 1));
    const View view = View::borrow(cells.data(), ivec3, Extents{size, 3}, Extents{12, 4}, true);
    Ints wanted = cells;
    for (int x = 0; x < 3 * size; x += 3) {
      std::ranges::copy(Ints{x + 3 + (touches_again ? 100 : 0), x + 1, x + 2}, wanted.begin() + x);
    }
    launch(rotation(device, view, as_field, touches_again), {view});
    EXPECT_TRUE(cells == wanted) << size << " cells";
  }
}

TEST_P(Scheduling, StoresOfVectorsKeepToTheirBox) {
  const Device device = exact_device();
  const View cells = View::allocate(device, ivec3, Extents{30, 30});
  const Program program = traced(device, [&](Trace& trace) {
    const lang::Range inside{number(1), trace.value_parameter(i32)};
    const std::vector<Expr> cell = lang::begin_for(std::array{inside, inside});
    trace.capture(cells).at(cell).store(lang::compose(ivec3.shape, std::array{cell[0], cell[1], number(7)}));
    lang::end_loop();
  });
  program.launch(std::array<Argument, 1>{{{28}}});
  Ints wanted(30 * 30 * 3);
  for (int i = 1; i < 28; ++i) {
    for (int j = 1; j < 28; ++j) std::ranges::copy(Ints{i, j, 7}, wanted.begin() + (3 * ((30 * i) + j)));
  }
  EXPECT_EQ(contents(cells), wanted);
}

/// `sums[i] = sum(terms[j].x * j - terms[j].y * terms[j].z for j in range(i - 2))`
Program running_sums(const Device& device, const View& terms, const View& sums) {
  return traced(device, [&](Trace& trace) {
    loop(number(sums.cell_count()), [&](const Expr& i) {
      const lang::Place sum = lang::declare(number(0));
      loop(apply(sub, {i, number(2)}), [&](const Expr& j) {
        const Expr term = at(trace.capture(terms), j).load();
        const Expr weighted = apply(mul, {lang::component(term, 0), j});
        sum.atomic(add, apply(sub, {weighted, apply(mul, {lang::component(term, 1), lang::component(term, 2)})}));
      });
      at(trace.capture(sums), i).store(sum.load());
    });
  });
}

TEST_P(Scheduling, AnInnerLoopOverAnArrayRunsEveryTurn) {
  const Device device = exact_device();
  const View terms = View::allocate(device, ivec3, Extents{40});
  terms.copy_from(counting(120).data());
  const View sums = array_of(device, Ints(40));
  launch(running_sums(device, terms, sums));
  Ints wanted(40);
  for (int j = 0; j + 3 < 40; ++j) wanted[j + 3] = wanted[j + 2] + (3 * j * j) - (((3 * j) + 1) * ((3 * j) + 2));
  EXPECT_EQ(contents(sums), wanted);
}

/// Each cell of the box sums a table, weighted by its indices, and counts the odd terms in `odd[j % 2]`. There must be
/// very many cells before a GPU thread takes several through the inner loop together.
Program table_sums(const Device& device, const View& sums, const View& odd, int block_size) {
  return traced(device, [&](Trace& trace) {
    const lang::ArrayRef cells = trace.capture(sums);
    const lang::ArrayRef table = trace.capture(array_of(device, counting(17)));
    std::vector<lang::Range> box;
    box.reserve(cells.rank());
    for (int axis = 0; axis < cells.rank(); ++axis) {
      box.push_back({cells.origin(axis), apply(add, {cells.origin(axis), cells.extent(axis)})});
    }
    const std::vector<Expr> cell = lang::begin_for(box, {.block_size = block_size});
    loop(number(17), [&](const Expr& j) {
      const Expr term = apply(mul, {at(table, j).load(), apply(add, {cell.front(), cell.back()})});
      cells.at(cell).atomic(add, term);
      lang::begin_if(apply(bit_and, {apply(add, {term, cell.back()}), number(1)}));
      at(trace.capture(odd), apply(rem, {j, number(2)})).atomic(add, number(1));
      lang::end_if();
    });
    lang::end_loop();
  });
}

TEST_P(Scheduling, IterationsThatShareAnInnerLoopKeepTheirOwnSums) {
  const Device device = exact_device();
  for (const auto& [extents, block_size] : {std::pair(Extents{262147}, 0), {{131075}, 96}, {{515, 513}, 1024}}) {
    const View sums = View::allocate(device, i32, extents, Extents(extents.size(), -7));
    const View odd = array_of(device, Ints(2));
    const Program program = table_sums(device, sums, odd, block_size);
    launch(program);
    Ints wanted(sums.cell_count());
    Ints wanted_odd(2);
    for (int cell = 0; cell < std::ssize(wanted); ++cell) {
      const int last = static_cast<int>(cell % extents.back()) - 7;
      const int weight = last + (extents.size() > 1 ? static_cast<int>(cell / extents.back()) - 7 : last);
      wanted[cell] = 136 * weight;
      for (int j = 0; j < 17; ++j) wanted_odd[j % 2] += ((j * weight) + last) & 1;
    }
    EXPECT_TRUE(contents(sums) == wanted) << extents[0];
    EXPECT_EQ(contents(odd), wanted_odd) << extents[0];
    if (GetParam().is_simulated) {
      EXPECT_THAT(program.remarks({}), testing::ContainsRegex("[24] at a time"));
    }
  }
}

TEST_P(Scheduling, ScatteredSumsOfVectorsHoldInBranchesAndRaggedLoops) {
  const Device device = exact_device();
  constexpr int cells = 9001;
  for (const int block_size : {0, 1, 96, 1024}) {
    const View sums = View::allocate(device, ivec3, Extents{cells});
    const Program program = traced(device, [&](Trace& trace) {
      const auto scatter = [&](const Expr& cell, const Expr& i) {
        const Expr terms = lang::compose(ivec3.shape, std::array{i, number(1), cell});
        at(trace.capture(sums), apply(rem, {cell, number(cells)})).atomic(add, terms);
      };
      const auto body = [&](const Expr& i) {
        scatter(apply(mul, {i, i}), i);
        lang::begin_if(apply(lt, {apply(rem, {i, number(100)}), number(70)}));
        loop(apply(rem, {apply(div, {i, number(40)}), number(4)}),
             [&](const Expr& j) { scatter(apply(add, {i, j}), i); });
        lang::end_if();
      };
      loop(trace.value_parameter(i32), body, {.block_size = block_size});
    });
    Ints wanted(3 * cells);
    const auto scatter = [&](int cell, int i) {
      for (int k = 3 * (cell % cells); const int term : {i, 1, cell}) wanted[k++] += term;
    };
    for (const int count : {-3, 0, 31, 3001}) {
      program.launch(std::array<Argument, 1>{{{static_cast<Bits>(count)}}});
      for (int i = 0; i < count; ++i) {
        scatter(i * i, i);
        for (int j = 0; i % 100 < 70 && j < i / 40 % 4; ++j) scatter(i + j, i);
      }
      EXPECT_TRUE(contents(sums) == wanted) << count << " iterations in blocks of " << block_size;
    }
  }
}

TEST_P(Scheduling, MoreThanFourBillionIterationsAllRun) {
  if (GetParam().is_simulated) GTEST_SKIP() << "the simulated GPU would take minutes";
  const Device device = exact_device();
  const View count = View::allocate(device, {Scalar::i64}, {});
  launch(traced(device, [&](Trace& trace) {
    const std::array<lang::Range, 2> box{{{number(0), number(65537)}, {number(0), number(65539)}}};
    lang::begin_for(box);
    trace.capture(count).at({}).atomic(add, number(1));
    lang::end_loop();
  }));
  EXPECT_THAT(contents<std::int64_t>(count), testing::ElementsAre(65537LL * 65539));
}

RADDLE_TEST_ON(Scheduling, compiling_back_ends());

std::string only_ptx(const Program& program, const std::vector<View>& views = {}) {
  const std::vector<std::string> tasks = program.ptx(arguments(views), 90);
  EXPECT_EQ(tasks.size(), 1U);
  if (has_ptxas()) {
    EXPECT_TRUE(assembles(tasks.at(0)));
  }
  return tasks.at(0);
}

TEST(Ptx, ArraysOfVectorsMoveSixteenBytesAtOnceAndAreReadOnlyUnlessAliased) {
  const Device device(Arch::interpreter);
  const ValueType vec4{Scalar::f32, Shape::vector(4)};
  const View a = View::allocate(device, vec4, Extents{8});
  const View b = View::allocate(device, vec4, Extents{8});
  const Program negate = traced(device, [&](Trace& trace) {
    const lang::ArrayRef to = trace.array_parameter(a);
    const lang::ArrayRef from = trace.array_parameter(a);
    loop(to.extent(0), [&](const Expr& i) { at(to, i).store(apply(neg, {at(from, i).load()})); });
  });
  EXPECT_THAT(only_ptx(negate, {a, b}), testing::AllOf(HasSubstr("ld.global.nc.v4"), HasSubstr("st.global.v4")));
  EXPECT_THAT(only_ptx(negate, {a, a}), Not(HasSubstr(".nc")));
}

TEST(Ptx, AnInnerLoopOverAnArrayLoadsSixteenBytesAtOnce) {
  const Device device(Arch::interpreter);
  const View terms = View::allocate(device, ivec3, Extents{40});
  EXPECT_THAT(only_ptx(running_sums(device, terms, array_of(device, Ints(40)))), HasSubstr("ld.global.nc.v4"));
}

TEST(Ptx, FewThreadsMayTakeEveryRegister) {
  const Device device(Arch::interpreter);
  const auto ptx_for = [&](std::int64_t count) {
    return only_ptx(traced(device, [&](Trace& trace) {
      const lang::ArrayRef cells = trace.capture(array_of(device, Ints(count)));
      loop(number(count), [&](const Expr& i) { at(cells, i).store(i); });
    }));
  };
  EXPECT_THAT(ptx_for(1000), HasSubstr(".minnctapersm 1"));
  EXPECT_THAT(ptx_for(100'000), Not(HasSubstr(".minnctapersm")));
}

TEST(Ptx, FastMathTakesTheReciprocalRootOfADoubleInOneStep) {
  const Device device(Arch::interpreter);
  const Program program = traced(device, [&](Trace& trace) {
    const lang::ArrayRef cells = trace.capture(View::allocate(device, ValueType{Scalar::f64}, Extents{8}));
    loop(number(8), [&](const Expr& i) { at(cells, i).store(apply(Opcode::rsqrt, {at(cells, i).load()})); });
  });
  EXPECT_THAT(only_ptx(program), testing::AllOf(HasSubstr("rsqrt.approx.f64"), Not(HasSubstr("sqrt.rn"))));
}

TEST(Ptx, StoresOfVectorsGoThroughSharedMemoryUnlessTheyMayBeReadBack) {
  const Device device(Arch::interpreter);
  const View cells = View::allocate(device, ivec3, Extents{8});
  EXPECT_THAT(only_ptx(rotation(device, cells, false, false), {cells}), HasSubstr("st.shared"));
  EXPECT_THAT(only_ptx(rotation(device, cells, false, true), {cells}), Not(HasSubstr("st.shared")));
}

TEST(Ptx, ScatteredSumsOfVectorsAreCoalescedWithinTheSubgroup) {
  const Device device(Arch::interpreter);
  const Program program = traced(device, [&](Trace& trace) {
    const lang::ArrayRef sums = trace.capture(View::allocate(device, ivec3, Extents{9000}));
    loop(number(9000), [&](const Expr& i) { at(sums, apply(div, {i, number(3)})).atomic(add, i); });
  });
  EXPECT_THAT(only_ptx(program), HasSubstr("bar.warp.sync"));
  EXPECT_THAT(program.ptx({}, 60).at(0), HasSubstr("activemask")) << "the oldest GPU";
}

TEST(Ptx, NoIntegerNegationIsLeftForTheAssemblerToMiscompile) {
  const Device device(Arch::interpreter);
  const Program program = traced(device, [&](Trace& trace) {
    const lang::Place cell = at(trace.capture(array_of(device, {0})), number(0));
    cell.store(apply(shr, {apply(neg, {cell.load()}), number(1)}));
  });
  EXPECT_THAT(only_ptx(program), testing::AllOf(HasSubstr("not.b32"), Not(HasSubstr("neg.s32"))));
}

TEST(Ptx, AFixedCellIsReducedInRegistersAndASmallTargetInSharedMemory) {
  const Device device(Arch::interpreter);
  const auto counting_into = [&](int size) { return only_ptx(histogram(device, array_of(device, Ints(size)), 40000)); };
  EXPECT_THAT(counting_into(1), testing::AllOf(HasSubstr("shfl.sync.bfly"), Not(HasSubstr(".local"))));
  EXPECT_THAT(counting_into(256), testing::ContainsRegex("(atom|red)[.a-z]*shared"));
  EXPECT_THAT(counting_into(100000), Not(HasSubstr(".shared")));
}

}  // namespace
}  // namespace raddle::test
