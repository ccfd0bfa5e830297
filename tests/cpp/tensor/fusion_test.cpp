// What the fused kernels look like.
#include <gmock/gmock.h>

#include "support/ptxas.h"
#include "support/simulated_gpu.h"
#include "tensor/graph.h"
#include "tensor/kernels.h"

namespace raddle::tensor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

void add_in_order(Node& node, std::vector<Node*>& order) {
  if (std::ranges::find(order, &node) != order.end()) return;
  for (const NodePtr& operand : node.operands) add_in_order(*operand, order);
  node.slot = static_cast<int>(order.size());
  order.push_back(&node);
}

Formula formula_of(const Tensor& x) {
  const NodePtr root = Graph::node(x);
  std::vector<Node*> order;
  add_in_order(*root, order);
  std::vector<bool> kept(order.size());
  kept.back() = true;
  const std::vector<Task> tasks = fuse(x.device(), order, kept);
  EXPECT_EQ(tasks.size(), 1);
  return tasks.back().formula.value();
}

std::string ptx_of(const Tensor& x) {
  const Formula formula = formula_of(x);
  std::vector<Formula::Array> arrays = formula.inputs;
  arrays.push_back(formula.outputs[0].array);
  std::vector<View> views(arrays.size());
  std::vector<Argument> arguments(arrays.size() + formula.arguments.size());
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    views[k] = View::allocate(x.device(), arrays[k].type.value_type(), {&arrays[k].size, 1});
    arguments[k].view = &views[k];
  }
  std::vector<Formula::Array> workspaces;
  std::string ptx = trace(x.device(), formula, workspaces).ptx(arguments, 90).at(0);
  EXPECT_TRUE(!test::has_ptxas() || test::assembles(ptx));
  return ptx;
}

int count_in(const std::string& text, const std::string& part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Tensor stored(const Device& device, const Sizes& shape) { return Tensor(View::allocate(device, {Scalar::f32}, shape)); }

TEST(Fusion, AKernelHasJustTheAxesThatItsViewsNeed) {
  const Tensor x = stored(Device(Arch::cpu), {4, 5, 6});
  const auto extents = [](const Tensor& result) {
    const Formula formula = formula_of(result);
    Sizes found;
    for (const int axis : formula.space.axes_of(formula.loop)) found.push_back(formula.space[axis].extent);
    for (int atom = 0; atom < formula.space.size(); ++atom) {
      EXPECT_NE(formula.space[atom].kind, Atom::Kind::remainder);
    }
    return found;
  };
  EXPECT_THAT(extents(x * flip(x)), ElementsAre(120));
  EXPECT_THAT(extents(x + x[0][0]), ElementsAre(20, 6));
  EXPECT_THAT(extents(reshape(moveaxis(x + x[0], {0}, {2}), {-1})), ElementsAre(30, 4));
  EXPECT_THAT(extents(slice(x + x[0][0], 2, {1, -1})), ElementsAre(20, 4));
}

TEST(Fusion, SoftmaxKeepsItsRowInRegistersOnAGpu) {
  const Tensor x = stored(test::simulated_gpu({}), {64, 4096});
  const Tensor e = exp(x - max(x, {Axes{1}, true}));
  const std::string ptx = ptx_of(e / sum(e, {Axes{1}, true}));
  EXPECT_EQ(count_in(ptx, "ld.global"), 4);
  EXPECT_EQ(count_in(ptx, "st.global"), 4);
  EXPECT_EQ(count_in(ptx, "ex2.approx"), 16);
  EXPECT_THAT(ptx, Not(HasSubstr(".local")));
}

TEST(Fusion, ATranspositionGoesThroughSharedMemoryOnAGpu) {
  const Tensor x = stored(test::simulated_gpu({}), {100, 100});
  EXPECT_THAT(ptx_of(x + matrix_transpose(x)), HasSubstr("ld.shared"));
}

TEST(Fusion, AGpuThreadMovesSixteenBytesAtATime) {
  const Tensor x = stored(test::simulated_gpu({}), {1000, 1000});
  const std::string ptx = ptx_of(tanh(slice(x, 0, {1})) * x[0]);
  EXPECT_THAT(ptx, HasSubstr("ld.global.nc.v4"));
  EXPECT_EQ(count_in(ptx, "ld.global"), count_in(ptx, "ld.global.nc.v4"));
  EXPECT_EQ(count_in(ptx, "st.global"), count_in(ptx, "st.global.v4"));
  EXPECT_THAT(ptx, Not(HasSubstr(".shared")));
}

TEST(Graph, AKeptGraphHoldsTheValuesThatItWasComputedFrom) {
  const Device device(Arch::cpu);
  const Tensor x = stored(device, {2});
  x.assign(3);
  Graph::node(x)->keeps_graph = true;
  const Tensor y = exp(x - 3);
  x.assign(5);
  ASSERT_TRUE(y.is_realised());
  const NodePtr old = Graph::node(y)->operands.at(0)->operands.at(0);
  EXPECT_THAT(Graph::tensor(old, {2}).to_vector<float>(), ElementsAre(3, 3));
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(5, 5));
}

TEST(Graph, ALongKeptGraphIsFreedWithoutRecursion) {
  const Device device(Arch::cpu);
  Tensor x = stored(device, {});
  Graph::node(x)->keeps_graph = true;
  const std::weak_ptr<Node> first = Graph::node(x);
  for (int step = 0; step < 100'000; ++step) x = x + 1;
  EXPECT_EQ(x.item().real, 100'000);
  EXPECT_FALSE(first.expired());
  x = stored(device, {});
  EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace raddle::tensor
