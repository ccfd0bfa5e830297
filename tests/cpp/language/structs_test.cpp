#include "language/language.h"

namespace raddle::test {
namespace {

struct Tag {
  bool is_hot = false;
  std::int64_t id = 0;
  bool operator==(const Tag&) const = default;
};
RADDLE_STRUCT(Tag, is_hot, id);

struct Particle {
  vec2 x;
  float mass = 0;
  Tag tag;
  bool operator==(const Particle&) const = default;
};
RADDLE_STRUCT(Particle, x, mass, tag);

using Int = Value<int>;

TEST_P(Language, StructFieldsAgreeInEitherLayout) {
  const Kernel advance = [](const Field<Particle>& particles, const Value<Particle>& step) {
    parallel_for(particles, [&](const Int& i) {
      const Value before = particles[i];
      particles[i] = {before.x + step.x, i, step.tag};
      particles[i].tag.id += before.tag.id;
    });
  };
  for (const StructLayout layout : {StructLayout::array_of_structs, StructLayout::struct_of_arrays}) {
    const Field<Particle> particles(exact_device(), {37}, {-2}, layout);
    particles.fill({{1, 2}, 3, {false, 4}});
    particles.set({0}, {{5, 6}, 7, {false, 8}});
    advance(particles, {{10, 20}, 0, {true, 100}});
    EXPECT_EQ(particles.get({0}), (Particle{{15, 26}, 0, {true, 108}}));
    EXPECT_EQ(particles.mass.get({-2}), -2);
    std::vector<Particle> all = particles.to_vector();
    EXPECT_EQ(all[36], (Particle{{11, 22}, 34, {true, 104}}));
    all[1].tag.id = 9;
    particles.copy_from(all);
    EXPECT_EQ(particles.tag.get({-1}), (Tag{true, 9}));
  }
}

TEST_P(Language, StructLocalsAreCopiesAndCanBeReturned) {
  const Device device = exact_device();
  const Field<Particle, 0> saved(device);
  const Kernel run(device, [&](const Value<Particle>& given) {
    Var local = given;
    Var copy = local;
    if_(given.tag.is_hot, [&] { local.tag = Tag{false, 7}; });
    copy.x.y() = -1;
    saved() = copy;
    return Value(local);
  });
  EXPECT_EQ(run({{1, 2}, 3, {true, 4}}), (Particle{{1, 2}, 3, {false, 7}}));
  EXPECT_EQ(saved.get(), (Particle{{1, -1}, 3, {true, 4}}));
}

TEST_P(Language, TheMembersOfAStructFieldMustMatch) {
  const Device device = exact_device();
  const Field<bool> flags(device, {3});
  EXPECT_EQ(Field<Tag>({.is_hot = flags, .id = Field<std::int64_t>(device, {3})}).size(), 3);
  EXPECT_THROW(Field<Tag>({.is_hot = flags, .id = Field<std::int64_t>(device, {4})}), Error);
}

TEST_P(Language, EigenvaluesAndSystems) {
  const Kernel run(exact_device(), [](const Value<mat2>& m) {
    return std::tuple{sym_eig(m).values, eig(m).values, solve(m, Value<vec2>{4, 6})};
  });
  EXPECT_EQ(run({0, 2, 2, 0}), (std::tuple{vec2{2, -2}, mat2{2, 0, -2, 0}, vec2{3, 2}}));
}

}  // namespace
}  // namespace raddle::test
