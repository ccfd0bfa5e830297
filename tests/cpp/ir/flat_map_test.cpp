#include "ir/flat_map.h"

#include <gtest/gtest.h>

namespace raddle::ir {
namespace {

struct CollidingHash {
  std::size_t operator()(int key) const { return key / 3; }
};

TEST(FlatMap, KeepsEveryKeyApartAsItGrows) {
  constexpr int count = 5000;
  FlatMap<int, int, CollidingHash> map;
  for (int key = 0; key < count; key += 2) map[key] = key;
  for (int key = 0; key < count; key += 4) ++map[key];
  for (int key = 0; key < count; key += 2) {
    ASSERT_NE(map.find(key), nullptr);
    EXPECT_EQ(*map.find(key), key + (key % 4 == 0 ? 1 : 0));
    EXPECT_EQ(map.find(key + 1), nullptr);
  }
}

}  // namespace
}  // namespace raddle::ir
