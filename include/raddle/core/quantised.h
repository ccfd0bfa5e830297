// Numbers stored in fewer bits than they are computed in, several to a word.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "raddle/core/types.h"

namespace raddle {

/// The `bits` of each kind include the sign. Each function throws if there is no such type.
struct Quantised {
  enum class Kind : std::uint8_t { integer, fixed, floating };

  /// A store wraps. By default it is computed in 32 bits, if that is enough.
  static Quantised integer(int bits, bool is_signed = true, std::optional<Scalar> compute = {});
  /// A multiple of `step`. A store rounds to the nearest, and saturates.
  static Quantised fixed(int bits, double step, bool is_signed = true, Scalar compute = Scalar::f32);
  /// Computed in f32. A store rounds to the nearest, and saturates; what is too small to be normal becomes 0.
  static Quantised floating(int exponent_bits, int bits, bool is_signed = true);

  Kind kind = Kind::integer;
  int bits = 0;
  bool is_signed = true;
  Scalar compute = Scalar::i32;
  double step = 1;
  int exponent_bits = 0;
  bool operator==(const Quantised&) const = default;
};

/// Where some quantised members lie in a word, from its lowest bit up.
class Packing {
 public:
  struct Member {
    Quantised type;
    int offset = 0;
    int exponent_offset = 0;
    bool shares_exponent = false;
    bool operator==(const Member&) const = default;
  };

  /// A word has 8, 16, 32 or 64 bits.
  explicit Packing(int word_bits);

  /// Gives the new member's number. Throws if it does not fit.
  int add(const Quantised& type);
  /// Floats with one exponent, that of the largest. Gives the first one's number.
  int add_sharing_exponent(std::span<const Quantised> types);

  [[nodiscard]] Scalar word() const { return word_; }
  [[nodiscard]] int used_bits() const { return used_bits_; }
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  bool operator==(const Packing&) const = default;

 private:
  void check_room(int bits) const;

  Scalar word_;
  int used_bits_ = 0;
  std::vector<Member> members_;
};

}  // namespace raddle
