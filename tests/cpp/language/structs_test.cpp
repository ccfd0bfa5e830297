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

TEST_P(Language, ArraysHoldStructs) {
  const Device device = exact_device();
  const Kernel shift(device, [](const Array<Particle>& particles) {
    const Array<Particle> rest = particles.slice(1, particles.size() - 1);
    parallel_for(rest, [&](const Int& i) { rest[i] = {rest[i].x + i, rest.mass[i], particles[0].tag}; });
    return Value(with(Bounds::clamped, rest)[99]);
  });
  std::vector<Particle> host(3, {{1, 2}, 3, {false, 4}});
  host[0].tag = {true, 5};
  const Field<Particle> field(device, {3});
  field.copy_from(host);
  EXPECT_EQ(shift(host), (Particle{{2, 3}, 3, {true, 5}}));
  EXPECT_EQ(shift(field), host[2]);
  EXPECT_EQ(field.to_vector(), host);
  EXPECT_EQ(shift(field.part(2, 2, 0, -2)), (Particle{{1, 2}, 3, {true, 5}}));
}

TEST_P(Language, WholeStructsAreChosenAndReturned) {
  const Function pick = [](const Value<Tag>& a, const Value<Tag>& b) {
    if_(a.is_hot, [&] { return_({a, 1}); });
    return std::tuple{choose(b.is_hot, [&] { return b; }, [] { return Tag{false, -1}; }), Int(2)};
  };
  const Kernel run(exact_device(), [&](const Value<Tag>& a, const Value<Tag>& b) {
    const auto [tag, which] = pick(a, b);
    return std::tuple{which, tag};
  });
  EXPECT_EQ(run({true, 3}, {true, 4}), std::tuple(1, Tag{true, 3}));
  EXPECT_EQ(run({false, 3}, {true, 4}), std::tuple(2, Tag{true, 4}));
  EXPECT_EQ(run({false, 3}, {false, 4}), std::tuple(2, Tag{false, -1}));
}

TEST_P(Language, RecursionTakesAndReturnsStructs) {
  if (lacks(Feature::recursion)) GTEST_SKIP();
  const Recursive<Value<Tag>(Value<Tag>, Int)> flip = [&](const Value<Tag>& tag, const Int& times) {
    if_(times == 0, [&] { return_(tag); });
    return flip({!tag.is_hot, tag.id * 2}, times - 1);
  };
  const Kernel run(exact_device(), [&](const Int& times) { return flip(Tag{false, 1}, times); });
  EXPECT_EQ(run(5), (Tag{true, 32}));
}

TEST_P(Language, StructsPrintWithTheirNames) {
  std::string text;
  const Device device = GetParam().open({.on_print = [&](std::string_view more) { text += more; }});
  Kernel(device, [](const Value<Particle>& p) { print(p.tag, " ", formatted(p.x, ".1f")); })({{1, 2}, 3, {true, 4}});
  Kernel(device, [](const Value<Particle>& p) { print(p); })({{1, 2}, 3, {true, 4}});
  device.synchronise();
  EXPECT_EQ(text,
            "{'is_hot': 1, 'id': 4} [1.0, 2.0]\n"
            "{'x': [1.000000, 2.000000], 'mass': 3.000000, 'tag': {'is_hot': 1, 'id': 4}}\n");
}

struct Step {
  Value<int> scale;
  Value<Tag> tag;
};
RADDLE_STRUCT(Step, scale, tag);

struct Scene {
  Array<int> source;
  Field<Tag> tags;
  Step step;
};
RADDLE_STRUCT(Scene, source, tags, step);

TEST_P(Language, APackIsOneParameter) {
  const Kernel run = [](const Scene& scene, const Int& offset) {
    parallel_for(scene.tags, [&](const Int& i) {
      scene.tags[i] = {scene.step.tag.is_hot, scene.source[i] * scene.step.scale + offset};
    });
  };
  const std::vector source{1, 2};
  Pack<Scene> scene{.source = source, .tags = {exact_device(), {2}}, .step = {.scale = 10, .tag = {true, 0}}};
  run(scene, 1);
  EXPECT_EQ(scene.tags.get({1}), (Tag{true, 21}));
  run({source, scene.tags, {100, {}}}, 2);
  EXPECT_EQ(scene.tags.get({1}), (Tag{false, 202}));
}

}  // namespace
}  // namespace raddle::test
