// The C++ side of `block_local` and `mesh_local`, which is also where they meet the simulated GPU.
#include <gmock/gmock.h>

#include "language/language.h"
#include "raddle/embed/mesh.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using namespace levels;

bool is_staged(const std::string& remarks) { return remarks.find("blocks of") != std::string::npos; }

TEST_P(Language, StagedFieldsAreRightInsideAndOutsideTheirBoxes) {
  constexpr int side = 24;
  const Device device = fast_device();
  const auto [sparse_x, sparse_y] = sparse<2, int, int>(device, {pointer({4, 3}), bitmasked({6, 8})});
  const std::pair dense_fields{Field<int, 2>(device, {side, side}), Field<int, 2>(device, {side, side})};
  const auto start = [&](const auto& i, const auto& j) { return 1 + (i * side) + j; };
  std::vector<int> expected(std::size_t{side} * side);
  for (int i = 1; i < 9; ++i) {
    for (int j = 1; j < side - 1; ++j) {
      expected[((i + 1) * side) + j] += start(i, j) + (j > 1 ? start(i, j - 1) : 0);
      expected[(j * side) + i] += j < 9 ? start(j, i) : 0;
    }
  }
  const Kernel spread = [&](const Field<int, 2>& x, const Field<int, 2>& y) {
    parallel_for(8 * (side - 2), [&](const Int& k) { x(1 + (k % 8), 1 + (k / 8)) = start(1 + (k % 8), 1 + (k / 8)); });
    block_local(x);
    block_local(y);
    parallel_for(x, [&](const Int& i, const Int& j) {
      if_(x(i, j) > 0, [&] {
        y(i + 1, j) += x(i, j) + x(i, j - 1);
        y(j, i) += x(j, i);
      });
    });
  };
  for (const auto& [x, y] : {dense_fields, std::pair(sparse_x, sparse_y)}) {
    spread(x, y);
    EXPECT_EQ(y.to_vector(), expected);
    EXPECT_EQ(is_staged(spread.remarks(x, y)), GetParam().is_gpu() || GetParam().is_simulated);
  }
}

TEST_P(Language, StagedAttributesAreRightAcrossPatches) {
  constexpr int count = 700;
  const Device device = fast_device();
  std::vector<std::array<int, 3>> ring(count);
  for (int k = 0; k < count; ++k) ring[k] = {k, (k + 1) % count, (k + 9) % count};
  const Mesh mesh(device, ring);
  const Attribute<int> own(mesh.verts());
  const Attribute<float> total(mesh.verts());
  const Kernel spread(device, [&] {
    parallel_for(mesh.verts(), [&](const Element& v) { own[v] = v.id(); });
    mesh_local(own);
    mesh_local(total);
    parallel_for(mesh.faces(),
                 [&](const Element& f) { for_(f.verts(), [&](const Element& v) { total[v] += own[v]; }); });
  });
  spread();
  std::vector<float> expected(count);
  for (int k = 0; k < count; ++k) expected[k] = static_cast<float>(3 * k);
  EXPECT_EQ(total.to_vector(), expected);
  EXPECT_EQ(is_staged(spread.remarks()), GetParam().is_gpu() || GetParam().is_simulated);
}

}  // namespace
}  // namespace raddle::test
