#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "raddle/raddle.h"
#include "support/back_ends.h"

namespace raddle::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

class Algorithms : public BackEndTest {
 protected:
  template <class T>
  static Field<T> field_of(const Device& device, const std::vector<T>& cells) {
    Field<T> field(device, {std::ssize(cells)});
    field.copy_from(cells);
    return field;
  }

  static std::vector<int> random_digits(int count) {
    std::minstd_rand generator(count);
    std::vector<int> digits(count);
    std::ranges::generate(digits, [&] { return static_cast<int>(generator() % 10); });
    return digits;
  }
};

TEST_P(Algorithms, PrefixSum) {
  const Device device = fast_device();
  for (const int length : {0, 1, 2, 63, 64, 65, 4097}) {
    std::vector<int> numbers = random_digits(length);
    const Field<int> cells = field_of(device, numbers);
    prefix_sum(cells);
    std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
    EXPECT_EQ(cells.to_vector(), numbers);
  }
}

TEST_P(Algorithms, ReduceScanAndCompact) {
  const Device device = fast_device();
  for (const int length : {0, 1, 65, 9001}) {
    const std::vector<int> numbers = random_digits(length);
    const Field<int> cells = field_of(device, numbers);
    const Field<int> out(device, {length});
    EXPECT_EQ(reduce_cells(cells), std::reduce(numbers.begin(), numbers.end()));

    std::vector<int> wanted(length);
    std::exclusive_scan(numbers.begin(), numbers.end(), wanted.begin(), 0, std::bit_xor{});
    scan(out, cells, Opcode::bit_xor, Scan::exclusive);
    EXPECT_EQ(out.to_vector(), wanted);

    const auto kept = std::ranges::copy_if(numbers, wanted.begin(), [](int digit) { return digit != 0; }).out;
    EXPECT_EQ(compact(out, cells, cells), kept - wanted.begin());
    EXPECT_EQ(out.to_vector(), wanted);
  }
}

TEST_P(Algorithms, SortIsStable) {
  const Device device = fast_device();
  for (const int length : {0, 1, 2, 3, 33, 64, 300}) {
    std::vector<int> numbers = random_digits(length);
    std::vector<int> order(length);
    std::iota(order.begin(), order.end(), 0);
    const Field<int> keys = field_of(device, numbers);
    const Field<int> values = field_of(device, order);
    parallel_sort(keys, values);
    std::ranges::sort(order, {}, [&](int k) { return std::pair(numbers[k], k); });
    std::ranges::sort(numbers);
    EXPECT_EQ(keys.to_vector(), numbers);
    EXPECT_EQ(values.to_vector(), order);
  }
}

TEST_P(Algorithms, ADeviceIsNotKeptAliveByItsOwnKernels) {
  const auto witness = std::make_shared<int>();
  parallel_sort(Field<int>(GetParam().open({.on_print = [witness](std::string_view) {}}), {2}));
  EXPECT_EQ(witness.use_count(), 1);
}

TEST_P(Algorithms, AMatrixBuiltInAKernelIsSolved) {
  constexpr int n = 40;
  const Device device = fast_device();
  const SparseMatrixBuilder builder(device, n, n, 4 * n);
  const Kernel assemble(device, [&](Value<double> wind) {
    parallel_for(n, [&](Value<int> i) {
      builder(i, i) += 1;
      builder(i, i) += 2;
      if_(i > 0, [&] { builder(i, i - 1) -= 1 + wind; });
      if_(i < n - 1, [&] { builder(i, i + 1) -= 1 - wind; });
    });
  });
  std::vector<double> expected(n);
  std::iota(expected.begin(), expected.end(), 0);

  for (const auto& [solver, wind] : {std::pair{Solver::conjugate_gradient, 0.0}, std::pair{Solver::bicgstab, 0.5}}) {
    assemble(wind);
    const SparseMatrix matrix = builder.build(Scalar::f64);
    const Field<double> b(device, {n});
    const Field<double> x(device, {n});
    matrix(field_of(device, expected), b);
    EXPECT_EQ(b.get({5}), 5 + 2 * wind);
    const SolverResult result = solve(solver, matrix, b, x, {.tolerance = 0, .relative_tolerance = 1e-12});
    EXPECT_TRUE(result.converged);
    EXPECT_LE(result.iterations, n);
    EXPECT_THAT(x.to_vector(), Pointwise(DoubleNear(1e-8), expected));
  }
}

TEST_P(Algorithms, AKernelIsAnOperator) {
  const Device device = fast_device();
  const Kernel scale = [](const Field<vec2, 2>& x, const Field<vec2, 2>& product) {
    parallel_for(x, [&](Value<int> i, Value<int> j) { product(i, j) = x(i, j) * (i + 1); });
  };
  const Field<vec2, 2> b(device, {2, 3});
  const Field<vec2, 2> x(device, {2, 3});
  b.fill({4, 6});
  EXPECT_EQ(solve(Solver::conjugate_gradient, scale, b, x, {.tolerance = 1e-4}).iterations, 2);
  EXPECT_NEAR(x.get({1, 2})[1], 3, 1e-5);
}

TEST_P(Algorithms, ANormThatOverflowsIsNotConvergence) {
  const Device device = fast_device();
  const SparseMatrix matrix(device, Scalar::f64, {1, {0, 1}, {0}, {2}});
  const Field<double> b = field_of(device, std::vector{1e200});
  for (const Solver solver : {Solver::conjugate_gradient, Solver::bicgstab}) {
    EXPECT_FALSE(solve(solver, matrix, b, Field<double>(device, {1}), {.relative_tolerance = 1e-6}).converged);
  }
}

TEST_P(Algorithms, RowsAreSortedAndSummed) {
  const Device device = fast_device();
  const SparseMatrixBuilder builder(device, 3, 4, 6);
  Kernel(device, [&] { parallel_for(6, [&](Value<int> k) { builder(k % 2 * 2, 3 - k / 3) += k; }); })();
  EXPECT_THROW(static_cast<void>(builder.build(Scalar::i32)), Error);
  EXPECT_EQ(builder.triplets().size(), 6);
  const CompressedRows rows = builder.assemble();
  EXPECT_THAT(rows.row_starts, ElementsAre(0, 2, 2, 4));
  EXPECT_THAT(rows.columns, ElementsAre(2, 3, 2, 3));
  EXPECT_THAT(rows.values, ElementsAre(4, 2, 8, 1));
}

TEST(AlgorithmErrors, SayWhatIsWrong) {
  const Device device(Arch::interpreter);
  const auto expect_error = [](const std::function<void()>& action, const std::string& message) {
    EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(message)));
  };
  const CompressedRows one{1, {0, 1}, {0}, {2}};
  expect_error([&] { SparseMatrix(device, Scalar::i32, one); }, "f32 or f64, not i32");
  expect_error([&] { SparseMatrix(device, Scalar::f32, {1, {0, 2}, {0}, {2}}); }, "starts must rise from 0");
  expect_error([&] { SparseMatrix(device, Scalar::f32, {1, {0, 1}, {1}, {2}}); }, "column 1 is outside");
  expect_error([&] { SparseMatrix(device, Scalar::f32, {.column_count = -1}); }, "cannot have -1 columns");

  const SparseMatrix matrix(device, Scalar::f32, one);
  const Field<float> x(device, {1});
  expect_error([&] { matrix(x, x); }, "must not overlap");
  expect_error([&] { matrix(x, Field<double>(device, {2})); }, "must hold 1 cells of f32, not 2 of f64");
  expect_error([&] { Kernel(device, [&] { SparseMatrixBuilder::Entry(x.cells(), {}); })(); }, "not the storage of");
  int number = 0;
  expect_error([&] { prefix_sum(embed::borrow(&number, {Scalar::i32}, 1, true)); }, "not the host's memory");
}

RADDLE_TEST_ON(Algorithms, all_back_ends());

}  // namespace
}  // namespace raddle::test
