// Numbers of elements, as formulae in a kernel's loop indices.
//
// A view divides the number that it is asked for into digits, and weighs them by its strides. Most such divisions need
// never be done. A loop starts as one axis, and is split in two wherever that makes a division come out even; other
// terms drop out by their ranges. So a kernel has just the axes that its views need, however many its tensors had.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace raddle::tensor {

/// A sum of multiples of atoms.
struct Index {
  struct Term {
    int atom;
    std::int64_t factor;
    bool operator==(const Term&) const = default;
  };

  void add(const Index& other, std::int64_t factor = 1);
  [[nodiscard]] std::int64_t factor_of(int atom) const;
  bool operator==(const Index&) const = default;

  std::vector<Term> terms;  ///< In the order of their atoms.
  std::int64_t constant = 0;
};

/// An integer in [0, extent).
struct Atom {
  enum class Kind : std::uint8_t {
    axis,
    split,      ///< An axis that has become `of`.
    quotient,   ///< `of / number`
    remainder,  ///< `of % number`
    clamp,      ///< The nearest to `of`.
    argument,   ///< The kernel's scalar of that `number`.
    value,      ///< That of the step of that `number`, whose index is `of`.
  };

  Kind kind = Kind::axis;
  std::int64_t extent = 1;
  Index of;
  std::int64_t number = 0;
};

class IndexSpace {
 public:
  Index add(Atom atom);
  Index add_axis(std::int64_t extent) { return add({.extent = extent}); }
  /// The quotient and the remainder, of an index that is not negative.
  std::array<Index, 2> divide(const Index& index, std::int64_t divisor);
  Index clamp(const Index& index, std::int64_t extent);

  [[nodiscard]] const Atom& operator[](int atom) const { return atoms_[atom]; }
  [[nodiscard]] int size() const { return static_cast<int>(atoms_.size()); }
  /// With no split axes, so that equal indices compare equal.
  [[nodiscard]] Index expanded(const Index& index) const;
  /// The least and greatest values.
  [[nodiscard]] std::array<std::int64_t, 2> range(const Index& index) const;
  /// Those that it depends on, in the order of their atoms.
  [[nodiscard]] std::vector<int> dependencies(const Index& index) const;
  /// Its own atoms, slowest first.
  [[nodiscard]] std::vector<int> axes_of(const Index& index) const;
  /// Whether its atoms are axes, and the digits of a number that takes every value from 0 up.
  [[nodiscard]] bool counts(const Index& index) const;
  [[nodiscard]] std::int64_t volume(const std::vector<int>& axes) const;

 private:
  void split_for(const Index& index, std::int64_t divisor);

  std::vector<Atom> atoms_;
};

}  // namespace raddle::tensor
