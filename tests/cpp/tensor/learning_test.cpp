#include <gmock/gmock.h>

#include <filesystem>

#include "raddle/raddle.h"
#include "raddle/tensor/layers.h"
#include "raddle/tensor/optimisers.h"
#include "support/back_ends.h"

namespace raddle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Learning : public BackEndTest {};

TEST_P(Learning, AStepThroughAConvolutionAndAKernel) {
  const Device device = exact_device();
  const Kernel cube(device, [](Array<float> x, Array<float> y) {
    parallel_for(x.size(), [&](Value<int> i) { y[i] = x[i] * x[i] * x[i]; });
  });
  const Tensor signal(device, {1, 1, 3}, std::vector{1.F, 2.F, 3.F});
  const Tensor weight(device, {1, 1, 2}, std::vector{1.F, -1.F});
  const auto steps = [&](const std::vector<View>& arrays) { cube(arrays[0], arrays[1]); };
  const auto loss = [&](const tensor::Tensors& weights) {
    const Tensor rises = reshape(conv(signal, weights[0]), {2});
    return sum(tensor::apply_kernels(steps, {rises}, {tensor::full(device, {2}, 0.0)})[0]);
  };
  EXPECT_THAT(tensor::grad(loss, {weight})[0].to_vector<float>(), ElementsAre(9, 15));
  tensor::Sgd optimiser({weight}, {.learning_rate = 0.5});
  EXPECT_EQ(optimiser.minimise(loss).item().real, -2);
  EXPECT_THAT(weight.to_vector<float>(), ElementsAre(-3.5, -8.5));
}

TEST_P(Learning, FilesComeBackUnlessTheyAreCut) {
  const Device device = exact_device();
  const std::string path = testing::TempDir() + "learning_test.safetensors";
  tensor::save(path, {{"x", tensor::arange(device, 0, 3)}}, {{"note", "three"}});
  EXPECT_THAT(tensor::load(device, path).at("x").to_vector<int>(), ElementsAre(0, 1, 2));
  EXPECT_EQ(tensor::load_metadata(path).at("note"), "three");
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  EXPECT_THAT([&] { tensor::load(device, path); }, ThrowsMessage<Error>(HasSubstr("cut short by 1 bytes")));
  std::filesystem::remove(path);
}

RADDLE_TEST_ON(Learning, all_back_ends());

}  // namespace
}  // namespace raddle::test
