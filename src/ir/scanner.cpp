#include "ir/scanner.h"

#include <algorithm>
#include <cctype>

#include "raddle/core/error.h"

namespace raddle::ir {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

}  // namespace

char Scanner::peek() {
  position_ = std::min(text_.find_first_not_of(" \t\r", position_), text_.size());
  if (text_.substr(position_).starts_with("//")) position_ = std::min(text_.find('\n', position_), text_.size());
  if (position_ == text_.size()) return '\0';
  if (text_[position_] == '\0') fail("the text has a null character");
  return text_[position_];
}

bool Scanner::accept(std::string_view token) {
  peek();
  if (!text_.substr(position_).starts_with(token)) return false;
  const std::size_t end = position_ + token.size();
  if (is_word_character(token.back()) && end < text_.size() && is_word_character(text_[end])) return false;
  token_ = position_;
  position_ = end;
  return true;
}

void Scanner::expect(std::string_view token) {
  if (accept(token)) return;
  token_ = position_;
  fail(token == "\n" ? "expected the end of the line" : "expected `" + std::string(token) + '`');
}

std::string_view Scanner::word(std::string_view what) {
  peek();
  token_ = position_;
  while (position_ < text_.size() && is_word_character(text_[position_])) ++position_;
  if (position_ == token_) fail("expected " + std::string(what));
  return text_.substr(token_, position_ - token_);
}

std::string_view Scanner::literal() {
  peek();
  token_ = position_;
  for (; position_ < text_.size(); ++position_) {
    const char c = text_[position_];
    const bool is_sign = (c == '-' || c == '+') && (position_ == token_ || text_[position_ - 1] == 'e');
    if (!is_sign && c != '.' && !is_word_character(c)) break;
  }
  if (position_ == token_) fail("expected a value");
  return text_.substr(token_, position_ - token_);
}

std::string Scanner::quoted() {
  expect("\"");
  std::string text;
  while (position_ < text_.size() && text_[position_] != '\n') {
    const char c = text_[position_++];
    if (c == '"') return text;
    const std::string_view escape = text_.substr(position_, 2);
    if (c != '\\') {
      text += c;
    } else if (escape.starts_with('"') || escape.starts_with('\\')) {
      text += text_[position_++];
    } else {
      text += static_cast<char>(to_number<std::uint8_t>(escape, 16));
      position_ += escape.size();
    }
  }
  fail("this string does not end");
}

void Scanner::skip_blank_lines() {
  while (peek() == '\n') ++position_;
}

void Scanner::fail(const std::string& message) const {
  const std::string_view before = text_.substr(0, token_);
  const auto line = static_cast<int>(std::ranges::count(before, '\n')) + 1;
  const auto column = static_cast<int>(token_ - (before.rfind('\n') + 1)) + 1;
  throw Error(ErrorKind::syntax, message, {{"<ir>", line, column}});
}

}  // namespace raddle::ir
