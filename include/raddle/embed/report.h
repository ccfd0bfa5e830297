// Printing and checking from inside a kernel.
#pragma once

#include <string>
#include <string_view>

#include "raddle/embed/array.h"
#include "raddle/embed/control.h"
#include "raddle/lang/report.h"

namespace raddle {
namespace embed {

/// Text or a value.
struct Printed {
  template <std::convertible_to<std::string_view> Text>
  Printed(const Text& text, const Where& where = Where::current())
      : piece{std::string(std::string_view(text))}, where(where) {}
  template <AnyValue X>
  Printed(const X& value, const Where& where = Where::current())
      : piece{.value = Argument(value, where).use()}, where(where) {}

  lang::Piece piece;
  Where where;
};

template <class X>
lang::Piece piece_of(const X& part, const Where& where) {
  if constexpr (std::is_same_v<X, Printed>) {
    return part.piece;
  } else {
    return Printed(part, where).piece;
  }
}

/// An array, with its own treatment of subscripts that are out of range.
template <class T, int rank>
class Bounded : public Subscripts<Bounded<T, rank>, T, rank> {
 public:
  explicit Bounded(const lang::ArrayRef& cells) : cells_(cells) {}
  [[nodiscard]] const lang::ArrayRef& cells() const { return cells_; }

 private:
  lang::ArrayRef cells_;
};

}  // namespace embed

/// A value to print with a `std::format` specification for each component, such as ".3f".
inline embed::Printed formatted(embed::Printed value, std::string format) {
  value.piece.format = std::move(format);
  return value;
}

/// Prints the texts and values with nothing between them, then a newline.
template <class... More>
void print(const embed::Printed& first, const More&... more) {
  const std::array pieces{first.piece, embed::piece_of(more, first.where)..., lang::Piece{"\n"}};
  embed::mark(first.where);
  lang::print(pieces);
}

/// On a device with `debug`, the launch throws with the message if the condition does not hold. Otherwise it costs
/// nothing.
template <class... Message>
void assert_(const embed::Condition& condition, const Message&... message) {
  if (!lang::is_debugging()) return;
  const std::array pieces{lang::Piece{sizeof...(Message) == 0 ? "assertion failed" : ""},
                          embed::piece_of(message, condition.where())...};
  lang::check(condition.use(), ErrorKind::assertion, pieces);
}

/// How the rest of the kernel treats subscripts that are out of range.
using lang::set_bounds;

/// The same, for one field or array: `with(Bounds::clamped, image)(i - 1, j)`.
template <class Self, class T, int rank>
embed::Bounded<T, rank> with(Bounds bounds, const embed::Subscripts<Self, T, rank>& array,
                             const embed::Where& where = embed::Where::current()) {
  embed::mark(where);
  return embed::Bounded<T, rank>(static_cast<const Self&>(array).cells().with(bounds));
}

}  // namespace raddle
