#pragma once

#include <atomic>
#include <cstdint>

namespace raddle::runtime {

/// A key for each launch that draws random numbers. It depends only on the seed and on how many came before.
class RandomKeys {
 public:
  explicit RandomKeys(std::uint64_t seed) : start_(mix(seed)) {}

  std::uint64_t next() {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return mix(start_ + (golden_ratio * ++drawn_));
  }

 private:
  /// The finaliser of SplitMix64, a bijection.
  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t start_;
  std::atomic<std::uint64_t> drawn_ = 0;
};

}  // namespace raddle::runtime
