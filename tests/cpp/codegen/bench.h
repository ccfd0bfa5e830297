// Runs one hand-built task through the emitter alone, with no passes before it but, for SPIR-V, `legalise`.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "ir/builder.h"
#include "raddle/driver/view.h"

namespace raddle::test {

/// A processor and a number of lanes.
struct Emitter {
  std::string name;
  Arch arch = Arch::cpu;
  std::string cpu_model;
  int lanes = 1;
  /// Only assembles the PTX.
  bool is_dry_run = false;
  std::vector<Feature> without;

  friend std::ostream& operator<<(std::ostream& out, const Emitter& emitter) { return out << emitter.name; }
};

std::vector<Emitter> scalar_emitters();
std::vector<Emitter> vector_emitters();
/// Those, and the ones that compute on vectors a lane at a time.
std::vector<Emitter> lane_moving_emitters();

/// Values at which ops tend to go wrong.
std::vector<Bits> awkward_values(Scalar type);

class EmitterTest : public testing::TestWithParam<Emitter> {
 protected:
  void SetUp() override;
  [[nodiscard]] static int lanes() { return GetParam().lanes; }
};

class Bench {
 public:
  using Meaning = std::function<Bits(std::size_t row)>;
  /// Given the row, what was wanted and what came out.
  using Judge = std::function<bool(std::size_t row, Bits wanted, Bits actual)>;

  /// The task runs over `rows` rows, a gang at a time.
  Bench(Emitter emitter, std::size_t rows, bool fast_math = false);

  ir::MemoryId memory(Scalar type, const std::vector<Bits>& contents);
  /// The current rows of a column.
  ir::Value input(Scalar type, const std::vector<Bits>& column);
  ir::Value load(ir::MemoryId memory);
  /// Without a judge, the bits must match, though any NaN matches any other.
  void expect(std::string label, ir::Value value, Meaning meaning, Judge judge = {});
  void run();

 private:
  struct Expectation {
    std::string label;
    ir::MemoryId memory;
    Meaning meaning;
    Judge judge;
  };

  void check(const Expectation& expectation) const;

  Emitter emitter_;
  Device device_;
  std::size_t rows_;
  std::size_t padded_rows_;
  ir::Function function_;
  std::vector<View> views_;
  std::vector<Expectation> expectations_;

 public:
  ir::Builder out{function_};
  /// The first of the current rows.
  ir::Value row;
};

}  // namespace raddle::test
