#include "runtime/log.h"

#include <fmt/core.h>
#include <fmt/format.h>

namespace raddle::runtime {
namespace {

std::string render_scalar(Scalar type, Bits bits, const std::string& format) {
  const std::string pattern = "{:" + (format.empty() && is_float(type) ? "f" : format) + "}";
  const bool wants_real = !format.empty() && std::string_view("eEfFgG").find(format.back()) != std::string_view::npos;
  try {
    if (format.find_first_of("{}") != std::string::npos) throw fmt::format_error("it has a brace");
    if (is_float(type) || wants_real) return fmt::format(fmt::runtime(pattern), bits_to_double(type, bits));
    if (is_signed_integer(type)) return fmt::format(fmt::runtime(pattern), static_cast<std::int64_t>(bits));
    return fmt::format(fmt::runtime(pattern), bits);
  } catch (const fmt::format_error& error) {
    throw Error(ErrorKind::type, fmt::format("cannot format {} as '{}': {}", name(type), format, error.what()));
  }
}

std::string bracketed(std::span<const std::string> items) { return fmt::format("[{}]", fmt::join(items, ", ")); }

std::string render_value(const ValueType& type, std::span<const Bits> words, const std::string& format) {
  std::vector<std::string> scalars;
  for (const Bits word : words) scalars.push_back(render_scalar(type.scalar, read_bits(type.scalar, &word), format));
  if (type.shape.is_complex) {
    const std::string imaginary = scalars[1].substr(scalars[1].find_first_not_of(' '));
    const bool has_sign = imaginary.starts_with('-') || imaginary.starts_with('+');
    return fmt::format("({}{}{}j)", scalars[0], has_sign ? "" : "+", imaginary);
  }
  if (type.shape.rank < 2) return type.shape.rank == 0 ? scalars[0] : bracketed(scalars);
  std::vector<std::string> rows;
  for (std::size_t first = 0; first < scalars.size(); first += type.shape.columns) {
    rows.push_back(bracketed(std::span(scalars).subspan(first, type.shape.columns)));
  }
  return bracketed(rows);
}

}  // namespace

std::size_t Message::word_count() const {
  std::size_t count = 0;
  for (const Part& part : parts) count += part.type ? part.type->shape.size() : 0;
  return count;
}

std::string Message::render(std::span<const Bits> words) const {
  std::string text;
  for (const Part& part : parts) {
    text += part.text;
    if (!part.type) continue;
    text += render_value(*part.type, words.first(part.type->shape.size()), part.format);
    words = words.subspan(part.type->shape.size());
  }
  return text;
}

}  // namespace raddle::runtime
