// Printing and checking from inside a kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "raddle/embed/array.h"
#include "raddle/embed/control.h"
#include "raddle/embed/struct_members.h"
#include "raddle/lang/report.h"

namespace raddle {
namespace embed {

/// Text, a value or a struct.
struct Printed {
  template <std::convertible_to<std::string_view> Text>
  Printed(const Text& text, const Where& where = Where::current())
      : pieces{lang::Piece{std::string(std::string_view(text))}}, where(where) {}
  template <AnyValue X>
  Printed(const X& value, const Where& where = Where::current())
      : pieces{lang::Piece{.value = Argument(value, where).use()}}, where(where) {}
  template <HasMembers X>
  Printed(const X& whole, const Where& where = Where::current()) : where(where) {
    const char* const* name = DescriptionOf<typename StructOf<X>::type>::raddle_names;
    const auto add_member = [&](const auto& member) {
      append((pieces.empty() ? "{'" : ", '") + std::string(*name++) + "': ");
      append(member);
    };
    std::apply([&](const auto&... members) { (add_member(members), ...); }, members_of(whole));
    append("}");
  }

  template <class X>
  void append(const X& part) {
    if constexpr (std::is_same_v<X, Printed>) {
      pieces.insert(pieces.end(), part.pieces.begin(), part.pieces.end());
    } else {
      append(Printed(part, where));
    }
  }

  std::vector<lang::Piece> pieces;
  Where where;
};

/// An array, with its own treatment of subscripts that are out of range.
template <class T, int rank>
class Bounded : public Subscripts<Bounded<T, rank>, T, rank> {
 public:
  explicit Bounded(lang::ArrayRef cells) : cells_(std::move(cells)) {}
  [[nodiscard]] const lang::ArrayRef& cells() const { return cells_; }

 private:
  lang::ArrayRef cells_;
};

}  // namespace embed

/// A value to print with a `std::format` specification for each component, such as ".3f".
inline embed::Printed formatted(embed::Printed value, const std::string& format) {
  for (lang::Piece& piece : value.pieces) piece.format = format;
  return value;
}

/// Prints the texts and values with nothing between them, then a newline.
template <class... More>
void print(embed::Printed line, const More&... more) {
  (line.append(more), ...);
  line.append("\n");
  embed::mark(line.where);
  lang::print(line.pieces);
}

/// On a device with `debug`, the launch throws with the message if the condition does not hold. Otherwise it costs
/// nothing.
template <class... Message>
void assert_(const embed::Condition& condition, const Message&... message) {
  if (!lang::is_debugging()) return;
  embed::Printed text(sizeof...(Message) == 0 ? "assertion failed" : "", condition.where());
  (text.append(message), ...);
  lang::check(condition.use(), ErrorKind::assertion, text.pieces);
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
