#pragma once

#include <gmock/gmock.h>

#include <string>

#include "raddle/core/error.h"

namespace raddle::test {

/// Matches a function that throws an error with these words in it.
inline auto fails_with(const std::string& words) { return testing::ThrowsMessage<Error>(testing::HasSubstr(words)); }

}  // namespace raddle::test
