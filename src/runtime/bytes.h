// A compact encoding of plain data. A type takes part through an overload of `members`, found by its namespace, which
// ties them; it should bind them all with one structured binding, so that a new member is an error until it is added.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "raddle/core/error.h"

namespace raddle::runtime {

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
/// `T`, perhaps const, so that one overload of `members` serves both directions.
template <class Self, class T>
concept Either = std::is_same_v<std::remove_const_t<Self>, T>;

class Writer {
 public:
  template <class... Parts>
  void operator()(const Parts&... parts) {
    (add(parts), ...);
  }

  std::string bytes;

 private:
  template <class T>
  void add(const T& part) {
    if constexpr (Number<T>) {
      auto rest = static_cast<std::uint64_t>(part);
      for (; rest >= 0x80; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
      bytes.push_back(static_cast<char>(rest));
    } else {
      std::apply([this](const auto&... each) { (*this)(each...); }, members(part));
    }
  }

  void add(const std::string& text) {
    add(text.size());
    bytes += text;
  }

  template <class Item>
  void add(const std::vector<Item>& items) {
    add(items.size());
    for (const Item& item : items) add(item);
  }
};

/// Throws if the bytes run out.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class... Parts>
  void operator()(Parts&... parts) {
    (get(parts), ...);
  }

 private:
  template <class T>
  void get(T& part) {
    if constexpr (Number<T>) {
      part = static_cast<T>(number());
    } else {
      std::apply([this](auto&... each) { (*this)(each...); }, members(part));
    }
  }

  void get(std::string& text) { text = take(number()); }

  template <class Item>
  void get(std::vector<Item>& items) {
    items.clear();
    for (std::uint64_t left = number(); left > 0; --left) get(items.emplace_back());
  }

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1).front());
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) throw Error(ErrorKind::argument, "the data is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace raddle::runtime
