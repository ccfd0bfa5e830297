// The tokens of the text form.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

namespace raddle::ir {

/// Skips spaces and `//` comments before each token. Line ends are tokens.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  /// The next character; 0 at the end of the text.
  char peek();
  /// Takes a symbol or a whole word, if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// A run of letters, digits and underscores.
  std::string_view word(std::string_view what);
  /// A word or a decimal number, with any sign.
  std::string_view literal();
  std::string quoted();

  bool at_line_end() { return peek() == '\n' || peek() == '}' || peek() == 0; }
  void skip_blank_lines();

  template <class Number>
  Number number() {
    return to_number<Number>(literal());
  }
  template <class Number, class... Base>
  [[nodiscard]] Number to_number(std::string_view text, Base... base) const {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
    if (error != std::errc{} || end != text.data() + text.size())
      fail("`" + std::string(text) + "` is not a valid number");
    return number;
  }

  /// Throws a syntax error at the latest token.
  [[noreturn]] void fail(const std::string& message) const;

 private:
  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t token_ = 0;
};

}  // namespace raddle::ir
