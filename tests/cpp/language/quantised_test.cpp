// The C++ side of quantised fields. The Python tests go into their meaning at length.
#include <gmock/gmock.h>

#include "language/language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using namespace levels;

TEST_P(Language, QuantisedFieldsShareWords) {
  const Device device = fast_device();
  const Field<std::uint32_t> words(device, {40});
  Packing packing(32);
  packing.add(Quantised::integer(7));
  packing.add_sharing_exponent(std::vector(2, Quantised::floating(5, 10)));
  const std::vector<View> members = packed_members(words.view(), packing);
  const Field<int> count(members[0]);
  const Field<vec2> velocity(View::join(std::span(members).last(2), Shape::vector(2)).value_or(View()));
  const auto [bytes] = sparse<1, std::uint8_t>(device, {pointer({10})});
  const Field<unsigned> flags(packed_array(bytes.view(), Quantised::integer(1, false), std::array<std::int64_t, 1>{8}));

  const Kernel run = [&](const Field<vec2>& v) {
    parallel_for(2000, [&](const Int& k) { count[k % 40] -= 1; });
    parallel_for(v, [&](const Int& k) { v[k] = {k, 0.26F}; });
    flags[17] = 1;
    Var total = 0;
    parallel_for(flags, [&](const Int& k) { total += 100 + Int(flags[k + 1]); });
    return Int(total);
  };
  EXPECT_EQ(run(velocity), 801);
  EXPECT_EQ(count.to_vector(), std::vector(40, -50));
  EXPECT_EQ(velocity.get({39}), (vec2{39, 0.25F}));
  EXPECT_EQ(bytes.get({2}), 2);
}

constexpr int digit_words = 6;

/// Cells of three bits, each of which holds its position modulo 7.
Field<unsigned> counting_digits(const Device& device, std::int64_t per_word, std::int64_t origin) {
  const Field<std::uint32_t> words(device, {digit_words});
  Field<unsigned> digits(
      packed_array(words.view(), Quantised::integer(3, false), std::array{per_word}, std::array{origin}));
  Kernel(device, [&] {
    parallel_for(digits, [&](const Int& k) { digits[k] = Value<unsigned>((k - static_cast<int>(origin)) % 7); });
  })();
  return digits;
}

TEST_P(Language, AQuantisedSubscriptWrapsAsAnyIntegerDoes) {
  constexpr std::int64_t period = std::int64_t{1} << 32;
  const Device device = fast_device();
  for (const int per_word : {8, 10}) {
    const Field<unsigned> digits = counting_digits(device, per_word, -4);
    std::vector<unsigned> expected = digits.to_vector();
    const Kernel replace(device, [&](const Int& word, const Int& rest) {
      Value<unsigned> old = digits[(word * per_word) + rest];
      digits[(word * per_word) + rest] = 7U;
      return old;
    });
    const std::int64_t lap = period / per_word;
    for (const auto [word, rest] :
         {std::array<std::int64_t, 2>{lap + 1, 3}, {(lap / 2) + 3, (period / 2) - 1}, {-lap, 20}}) {
      const auto position = static_cast<std::uint32_t>((word * per_word) + rest + 4);
      EXPECT_EQ(replace(static_cast<int>(word), static_cast<int>(rest)), position % 7);
      expected.at(position) = 7;
    }
    EXPECT_EQ(digits.to_vector(), expected);
  }
}

TEST_P(Language, AQuantisedFieldMayReachEitherEndOfTheIntegers) {
  constexpr int largest = std::numeric_limits<int>::max();
  const Device device = fast_device();
  for (const int per_word : {8, 10}) {
    const int size = digit_words * per_word;
    std::vector<unsigned> expected(size);
    for (int k = 0; k < size; ++k) expected[k] = k % 7;
    for (const int first : {-largest, largest - size}) {
      const Field<unsigned> digits = counting_digits(device, per_word, first);
      const Field<unsigned> seen(device, {size});
      const Kernel read(
          device, [&](const Int& start) { parallel_for(seen, [&](const Int& k) { seen[k] = digits[start + k]; }); });
      read(first);
      EXPECT_EQ(digits.to_vector(), expected);
      EXPECT_EQ(seen.to_vector(), expected);
    }
  }
}

}  // namespace
}  // namespace raddle::test
