#include "language/language.h"

#include <cmath>

namespace raddle::test {

void Language::expect_uniform(const View& cells) {
  const auto [scalar, shape] = cells.element_type();
  const std::int64_t count = cells.cell_count() * shape.size();
  std::vector<std::byte> bytes(count * byte_size(scalar));
  cells.copy_to(bytes.data());
  const auto at = [&](std::int64_t number) {
    const Bits bits = read_bits(scalar, &bytes[number * byte_size(scalar)]);
    return std::isnan(bits_to_double(scalar, bits)) ? ~Bits{0} : bits;
  };
  for (std::int64_t number = shape.size(); number < count; ++number) {
    ASSERT_EQ(at(number), at(number % shape.size())) << "cell " << number / shape.size();
  }
}

RADDLE_TEST_ON(Language, all_back_ends());

}  // namespace raddle::test
