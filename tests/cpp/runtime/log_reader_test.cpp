#include "runtime/log_reader.h"

#include <gtest/gtest.h>

#include "runtime/cpu/backend.h"

namespace raddle::runtime {
namespace {

TEST(LogReader, NumbersTheSameMessagesOnce) {
  const std::unique_ptr<Backend> backend = cpu::make_backend(1);
  LogReader log(backend, [](std::string_view /*text*/) {});
  const Message hello{.parts = {{"hello"}}, .locations = {{"a.py", 1}}};
  const Message moved{.parts = {{"hello"}}, .locations = {{"a.py", 2}}};
  const Message valued{.parts = {{"hello", ValueType{Scalar::i32}}}, .locations = {{"a.py", 1}}};
  EXPECT_EQ(log.add({hello, moved}).first_number, 0U);
  EXPECT_EQ(log.add({hello, moved}).first_number, 0U);
  EXPECT_EQ(log.add({moved}).first_number, 1U);
  EXPECT_EQ(log.add({valued}).first_number, 2U);
  EXPECT_EQ(log.add({valued, hello}).first_number, 3U);
}

}  // namespace
}  // namespace raddle::runtime
