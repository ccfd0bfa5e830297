// What a kernel tells its user: prints, failed checks, and warnings while it is traced.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "raddle/lang/expr.h"

namespace raddle::lang {

/// Some text, which is never interpreted, and then perhaps a value.
struct Piece {
  std::string text;
  std::optional<Expr> value;
  /// For each component, in the syntax of Python's `format` and of `std::format`: ".3f", "5d", "x". Without one,
  /// floats get six decimals.
  std::string format;
};

/// Adds no newline. One print is never split by another, but those of a parallel loop come in any order.
void print(std::span<const Piece> pieces);

/// If the condition does not hold, the device's next synchronisation throws with the message, and the kernel runs on.
/// Only the first failure is kept.
void check(const Expr& condition, ErrorKind kind, std::span<const Piece> message);

/// Whether the device has `debug` on. Front ends trace their assertions only then.
bool is_debugging();

/// Passes the message and the current location to the device's `on_warning`.
void warn(const std::string& message);

}  // namespace raddle::lang
