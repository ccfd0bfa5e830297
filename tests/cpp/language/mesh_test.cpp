// The C++ side of meshes. The Python tests check every relation against brute force.
#include "raddle/embed/mesh.h"

#include <gmock/gmock.h>

#include "language/language.h"

namespace raddle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST_P(Language, MeshLoopsReachNeighboursInTheUsersNumbering) {
  const Device device = exact_device();
  const std::vector<std::array<int, 4>> tetrahedra{{5, 3, 2, 4}, {0, 5, 4, 3}};
  const Mesh mesh(device, tetrahedra, 7);
  const Attribute<int> weight(mesh.verts());
  const Attribute<int> around(mesh.verts());
  const Attribute<ivec2> first_and_faces(mesh.cells());
  weight.copy_from(std::array{1, 2, 4, 8, 16, 32, 0});
  weight.set(6, 64);
  Kernel(device, [&] {
    parallel_for(mesh.verts(), [&](const Element& v) {
      around[v] = weight[Element::in_patch(mesh.verts(), v.patch(), v.local())];
      for_(v.verts(), [&](const Element& other) { around[v] += weight[other]; });
    });
    for_(mesh.faces(),
         [&](const Element& f) { if_(f.cells().size() == 1, [&] { first_and_faces[f.cells()[0]].y() += 1; }); });
    parallel_for(2, [&](const Value<int>& id) {
      const Element c(mesh.cells(), id);
      first_and_faces[c].x() = c.verts()[0].id();
    });
  })();
  EXPECT_THAT(around.to_vector(), ElementsAre(57, 2, 60, 61, 61, 61, 64));
  EXPECT_EQ(first_and_faces.get(0), (ivec2{5, 3}));
  EXPECT_EQ(first_and_faces.get(1), (ivec2{0, 3}));
  EXPECT_THAT(mesh.edges().relation(ElementKind::vertex)[3], ElementsAre(2, 3));

  EXPECT_THAT([&] { Kernel(device, [&] { for_(mesh.cells(), [&](const Element& c) { weight[c] = 0; }); })(); },
              ThrowsMessage<Error>(HasSubstr("another kind of element")));
  EXPECT_THAT([&] { Attribute(mesh.cells(), Field<int>(device, {mesh.cells().size()}, {1})); },
              ThrowsMessage<Error>(HasSubstr("must start at 0, not 1")));
  EXPECT_THAT([&] { Mesh(device, tetrahedra, 5); }, ThrowsMessage<Error>(HasSubstr("cell 0 has the vertex 5")));
}

TEST_P(Language, MeshAttributesHaveGradients) {
  const Device device = exact_device();
  const Mesh mesh(device, std::vector<std::array<int, 3>>{{3, 0, 2}, {1, 2, 3}});
  const auto x = Attribute<float>(mesh.verts()).with(Derivative::gradient);
  const auto loss = Field<float, 0>(device).with(Derivative::gradient);
  x.copy_from(std::array{1.F, 2.F, 4.F, 8.F});
  const Kernel energy(device, [&] {
    parallel_for(mesh.edges(), [&](const Element& e) { loss() += x[e.verts()[0]] * x[e.verts()[1]]; });
  });
  differentiate(loss, [&] { energy(); });
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(12, 12, 11, 7));
}

}  // namespace
}  // namespace raddle::test
