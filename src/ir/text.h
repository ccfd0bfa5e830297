// The IR as text, for people and for tests. `docs/ir.md` describes the syntax.
#pragma once

#include <string>
#include <string_view>

#include "ir/function.h"

namespace raddle::ir {

struct TextOptions {
  bool locations = false;
};

/// Values are numbered in order of appearance and unused memories are left out, so equal programs print alike.
std::string to_text(const Function& function, TextOptions options = {});

/// "f32", or "f32x8" for a vector.
std::string to_text(Type type);

/// Records the ops as written, with no folding. Bad syntax throws a located `Error`; the types are for `verify`.
Function from_text(std::string_view text);

}  // namespace raddle::ir
