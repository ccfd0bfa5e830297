#include <gmock/gmock.h>

#include <cmath>
#include <complex>

#include "raddle/raddle.h"
#include "raddle/tensor/functions.h"
#include "support/back_ends.h"

namespace raddle::test {
namespace {

using tensor::Axes;
using tensor::Slice;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::ThrowsMessage;

template <class T>
concept HasTensorType = requires { tensor::type_of<T>(); };
static_assert(HasTensorType<double> && HasTensorType<std::uint64_t> && HasTensorType<std::complex<double>>);
static_assert(sizeof(long double) == sizeof(double) ||
              (!HasTensorType<long double> && !HasTensorType<std::complex<long double>>));

class Tensors : public BackEndTest {};

TEST_P(Tensors, ArithmeticViewsAndAssignment) {
  const Device device = exact_device();
  const Tensor x(device, {2, 3}, std::vector{1, 2, 3, 4, 5, 6});
  const Tensor doubled = 2 * x;
  matrix_transpose(x)[{Slice{1}}].assign(x[{Slice{}, 0}]);
  x[1] += 9;
  x.assign({1, Slice{0, 3}}, x[1] + 1);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 1, 1, 14, 14, 14));
  EXPECT_THAT(pad(flip(doubled), {{0, -1}, {1, 0}}, 7).to_vector<int>(), ElementsAre(7, 12, 10, 8));
  EXPECT_THAT(matmul(doubled, x[0]).to_vector<double>(), ElementsAre(12, 30));
  EXPECT_EQ(sum(where(doubled > 4, doubled, 0.5)).item().real, 37);
  EXPECT_THAT((x[0][0] * std::complex(0.F, 2.F)).to_vector<std::complex<float>>(), ElementsAre(std::complex(0.F, 2.F)));
  EXPECT_THAT([&] { x + matrix_transpose(x); }, ThrowsMessage<Error>(HasSubstr("(2, 3) and (3, 2)")));
  EXPECT_THAT([&] { Tensor(device, {2}, std::vector{1}); }, ThrowsMessage<Error>(HasSubstr("do not make shape (2,)")));
}

TEST_P(Tensors, ABadIndexNamesItsLine) {
  const Tensor x = tensor::arange(exact_device(), 0, 3);
  const Tensor bad = x + 1;
  const std::pair<Tensor, int> uses[] = {{x[{bad}], __LINE__}, {take(x, bad), __LINE__}};
  for (const auto& [use, line] : uses) {
    EXPECT_THAT([&y = use] { return y.to_vector<int>(); },
                ThrowsMessage<Error>(HasSubstr("tensor_test.cpp:" + std::to_string(line))));
  }
}

TEST_P(Tensors, ReducesNoRowsOfAnyLength) {
  const Tensor none = tensor::full(exact_device(), {0, 40'000}, 1.0);
  EXPECT_THAT(sum(none, {Axes{1}}).shape(), ElementsAre(0));
  EXPECT_THAT(argmax(none, {Axes{1}, true}).shape(), ElementsAre(0, 1));
}

TEST_P(Tensors, RefusesCountsWhoseSumWrapsRound) {
  const Device device = exact_device();
  const auto repeated = [&](const std::vector<std::int64_t>& counts) {
    return repeat(tensor::arange(device, 0, 3), Tensor(device, {3}, counts), 0).to_vector<int>();
  };
  EXPECT_THAT(repeated({2, 0, 1}), ElementsAre(0, 0, 2));
  EXPECT_THAT([&] { repeated({INT64_MAX, INT64_MAX, 5}); }, ThrowsMessage<Error>(HasSubstr("add up to more than")));
  EXPECT_THAT([&] { repeated({2, -1, 1}); }, ThrowsMessage<Error>(HasSubstr("a negative number of times")));
}

TEST_P(Tensors, ClipsIntegersExactlyByFloats) {
  const Device device = exact_device();
  constexpr int no_float = (1 << 24) + 1;
  const Tensor x(device, {3}, std::vector{no_float, -7, 9});
  const Tensor low(device, {3}, std::vector{0.F, -2.F, -1e30F});
  const Tensor high(device, {3}, std::vector{1e30F, 0.F, 4.F});
  EXPECT_THAT(clip(x, low, high).to_vector<int>(), ElementsAre(no_float, -2, 4));
}

TEST_P(Tensors, MovesToAnotherDevice) {
  const Device device = exact_device();
  const Tensor moved = to_device(flip(tensor::arange(Device(Arch::cpu), 0, 3)), device);
  EXPECT_EQ(moved.device(), device);
  EXPECT_THAT(moved.to_vector<int>(), ElementsAre(2, 1, 0));
}

TEST_P(Tensors, SoftmaxIsOneKernel) {
  const Device device = fast_device();
  for (const std::int64_t length : {5, 100, 1100}) {
    const Tensor x = tensor::randn(device, {3, length});
    const Tensor e = exp(x - max(x, {Axes{1}, true}));
    const Tensor softmax = e / sum(e, {Axes{1}, true});
    const std::int64_t before = tensor::statistics(device).launches;
    tensor::realise({softmax});
    EXPECT_EQ(tensor::statistics(device).launches - before, 1);
    EXPECT_THAT(sum(softmax, {Axes{1}}).to_vector<float>(), Each(FloatNear(1, 1e-5F)));
  }
}

TEST_P(Tensors, AKernelSeesATensorAndLeavesItsReadersAlone) {
  const Device device = fast_device();
  const Kernel negate(
      device, [](Array<float> cells) { parallel_for(cells.size(), [&](Value<int> i) { cells[i] = -cells[i]; }); });
  const Tensor x = tensor::arange(device, 1.0, 4.0);
  const Tensor later = x + 1;
  negate(Field<float>(x.view()));
  EXPECT_TRUE(later.is_realised());
  EXPECT_THAT((x * later).to_vector<float>(), ElementsAre(-2, -6, -12));
}

RADDLE_TEST_ON(Tensors, all_back_ends());

}  // namespace
}  // namespace raddle::test
