// Each op, on every type, against the meaning in the op table.
#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "codegen/bench.h"

namespace raddle::test {
namespace {

using enum Opcode;
using Column = std::vector<Bits>;
class Emit : public EmitterTest {};
class EmitScalars : public EmitterTest {};
class EmitVectors : public EmitterTest {};

std::vector<Scalar> all_scalars() {
  std::vector<Scalar> scalars(scalar_count);
  for (int number = 0; number < scalar_count; ++number) scalars[number] = static_cast<Scalar>(number);
  return scalars;
}

std::string label(Opcode code, Scalar type) { return std::string(name(code)) + " of " + std::string(name(type)); }

/// Every pair of awkward values, and a third beside each.
std::array<Column, 3> awkward_rows(Scalar type) {
  const Column values = awkward_values(type);
  std::array<Column, 3> columns;
  for (std::size_t row = 0; row < values.size() * values.size(); ++row) {
    columns[0].push_back(values[row / values.size()]);
    columns[1].push_back(values[row % values.size()]);
    columns[2].push_back(values[((row / 3) + (row * 5)) % values.size()]);
  }
  return columns;
}

/// A task that applies ops to those rows.
struct AwkwardOperands {
  AwkwardOperands(const Emitter& emitter, Scalar type)
      : type(type),
        columns(awkward_rows(type)),
        bench(emitter, columns[0].size()),
        inputs{bench.input(type, columns[0]), bench.input(type, columns[1]), bench.input(type, columns[2])} {}

  ir::Value apply(Opcode code) { return bench.out.apply(code, std::span(inputs).first(ir::info(code).operand_count)); }

  [[nodiscard]] Bits meaning(Opcode code, std::size_t row) const {
    const std::array operands{columns[0][row], columns[1][row], columns[2][row]};
    return ir::evaluate(code, type, std::span(operands).first(ir::info(code).operand_count));
  }

  Scalar type;
  std::array<Column, 3> columns;
  Bench bench;
  std::array<ir::Value, 3> inputs;
};

TEST_P(Emit, ElementwiseOps) {
  const std::array emitted{neg,     abs,     add,    sub,     mul,   div,  rem,      min,  max, fma,
                           bit_not, bit_and, bit_or, bit_xor, shl,   shr,  popcount, clz,  ctz, reverse,
                           eq,      ne,      lt,     le,      floor, ceil, trunc,    rint, sqrt};
  for (const Scalar type : all_scalars()) {
    if (is_narrow_float(type)) continue;
    AwkwardOperands task(GetParam(), type);
    for (const Opcode code : emitted) {
      if (!ir::admits(ir::info(code).domain, type)) continue;
      task.bench.expect(label(code, type), task.apply(code),
                        [&, code](std::size_t row) { return task.meaning(code, row); });
    }
    task.bench.run();
  }
}

// GPUs compute these in wider registers, where a driver may forget to wrap them.
TEST_P(EmitScalars, IntegersWrapBeforeTheyAreWidened) {
  for (const Scalar type : {Scalar::i8, Scalar::u8, Scalar::i16, Scalar::u16, Scalar::i32}) {
    for (const Opcode code : {neg, abs, add, sub, mul, div, rem, min, max, bit_not, shl, shr, reverse}) {
      AwkwardOperands task(GetParam(), type);
      const ir::Value result = task.apply(code);
      for (const Scalar to : {Scalar::i32, Scalar::i64, Scalar::f32}) {
        task.bench.expect(label(code, type), task.bench.out.convert(result, to),
                          [&, to](std::size_t row) { return ir::evaluate_convert(type, to, task.meaning(code, row)); });
      }
      task.bench.run();
    }
  }
}

TEST_P(EmitScalars, AQuotientByMinusOneWrapsBeforeItIsCompared) {
  for (const Scalar type : {Scalar::i8, Scalar::i16, Scalar::i32}) {
    for (const Opcode code : {min, max}) {
      AwkwardOperands task(GetParam(), type);
      const ir::Value negated = task.bench.out.apply(div, task.inputs[0], -1);
      task.bench.expect(label(code, type), task.bench.out.apply(code, {task.inputs[1], negated}), [&](std::size_t row) {
        return ir::evaluate(code, type, std::array{task.columns[1][row], task.meaning(neg, row)});
      });
      task.bench.run();
    }
  }
}

// A driver may combine the constants, and then take the factor for a negative one of 32 bits.
TEST_P(EmitScalars, FactorsThatComeTo2To31StayPositive) {
  constexpr std::int64_t factor = std::int64_t{1} << 31;
  using Product = ir::Value (*)(ir::Builder& out, ir::Value x);
  const std::array<Product, 7> products{
      [](ir::Builder& out, ir::Value x) { return out.apply(mul, x, factor); },
      [](ir::Builder& out, ir::Value x) { return out.apply(add, {out.apply(mul, x, factor - 1), x}); },
      [](ir::Builder& out, ir::Value x) { return out.apply(sub, {out.apply(mul, x, factor + 1), x}); },
      [](ir::Builder& out, ir::Value x) {
        return out.apply(add, {out.apply(mul, x, factor - 9), out.apply(mul, x, 9)});
      },
      [](ir::Builder& out, ir::Value x) { return out.apply(mul, out.apply(add, {x, x}), factor / 2); },
      [](ir::Builder& out, ir::Value x) { return out.apply(shl, out.apply(mul, x, 1 << 20), 11); },
      [](ir::Builder& out, ir::Value x) { return out.apply(mul, out.apply(shl, x, 30), 2); }};
  for (const Scalar type : {Scalar::i8, Scalar::u16, Scalar::i32, Scalar::u32, Scalar::i64}) {
    const Column column = awkward_values(type);
    for (const Product& product : products) {
      Bench bench(GetParam(), column.size());
      bench.expect(fmt::format("product {} of {}", &product - products.data(), name(type)),
                   product(bench.out, bench.out.convert(bench.input(type, column), Scalar::i64)),
                   [&](std::size_t row) { return ir::evaluate_convert(type, Scalar::i64, column[row]) * factor; });
      bench.run();
    }
  }
}

TEST_P(Emit, DivisionByConstants) {
  for (const Scalar type : {Scalar::i8, Scalar::i32, Scalar::u32, Scalar::i64}) {
    const Column column = awkward_values(type);
    Bench bench(GetParam(), column.size());
    const ir::Value input = bench.input(type, column);
    for (const Opcode code : {div, rem}) {
      for (const int divisor : {0, -1, 8, -7}) {
        bench.expect(label(code, type), bench.out.apply(code, input, divisor), [&, code, divisor](std::size_t row) {
          return ir::evaluate(code, type, std::array{column[row], bits_from_integer(type, divisor)});
        });
      }
    }
    bench.run();
  }
}

TEST_P(Emit, ArithmeticWithAConstantZero) {
  for (const Scalar type : {Scalar::f32, Scalar::f64}) {
    const Column column = awkward_values(type);
    Bench bench(GetParam(), column.size());
    const ir::Value input = bench.input(type, column);
    for (const Opcode code : {add, sub, mul, div}) {
      bench.expect(label(code, type) + " by 0", bench.out.apply(code, input, 0),
                   [&, code](std::size_t row) { return ir::evaluate(code, type, std::array{column[row], Bits{0}}); });
      const std::array operands{bench.out.constant(bench.out.type(input), 0), input};
      bench.expect(label(code, type) + " of 0", bench.out.apply(code, operands),
                   [&, code](std::size_t row) { return ir::evaluate(code, type, std::array{Bits{0}, column[row]}); });
    }
    bench.run();
  }
}

TEST_P(Emit, FusedProductsOfTinyFactorsAreExact) {
  const auto column = [](std::initializer_list<double> values) {
    Column bits;
    for (const double value : values) bits.push_back(bits_from_double(Scalar::f64, value));
    return bits;
  };
  const std::array columns{column({1.2714647450764337e-299, 877, 3e302}), column({6, 2.1e-300, 8.5e-301}),
                           column({0, 1e-305, -255})};
  Bench bench(GetParam(), columns[0].size());
  const std::array inputs{bench.input(Scalar::f64, columns[0]), bench.input(Scalar::f64, columns[1]),
                          bench.input(Scalar::f64, columns[2])};
  bench.expect("fma", bench.out.apply(fma, inputs), [&](std::size_t row) {
    return ir::evaluate(fma, Scalar::f64, std::array{columns[0][row], columns[1][row], columns[2][row]});
  });
  bench.run();
}

TEST_P(Emit, Conversions) {
  for (const Scalar from : all_scalars()) {
    const Column column = awkward_values(from);
    Bench bench(GetParam(), column.size());
    const ir::Value input = bench.input(from, column);
    for (const Scalar to : all_scalars()) {
      bench.expect(label(convert, from) + " to " + std::string(name(to)), bench.out.convert(input, to),
                   [&, to](std::size_t row) { return ir::evaluate_convert(from, to, column[row]); });
    }
    bench.run();
  }
}

TEST_P(EmitScalars, NarrowingKeepsTheLowBitsOfWhatAFloatGave) {
  for (const Scalar real : {Scalar::f32, Scalar::f64}) {
    const Column column = awkward_values(real);
    for (const Scalar narrow : {Scalar::u8, Scalar::i16, Scalar::i32}) {
      // A task for each, so that nothing uses the high bits.
      for (const Scalar whole : {Scalar::u64, Scalar::i64}) {
        Bench bench(GetParam(), column.size());
        const ir::Value converted = bench.out.convert(bench.input(real, column), whole);
        bench.expect(label(convert, real), bench.out.convert(converted, narrow), [&](std::size_t row) {
          return ir::evaluate_convert(whole, narrow, ir::evaluate_convert(real, whole, column[row]));
        });
        bench.run();
      }
      const Column integers = awkward_values(Scalar::i32);
      Bench bench(GetParam(), integers.size());
      const ir::Value computed = bench.out.convert(bench.input(Scalar::i32, integers), real);
      const Scalar bits = as_unsigned(real);
      bench.expect(label(bit_cast, real), bench.out.convert(bench.out.bit_cast(computed, bits), narrow),
                   [&](std::size_t row) {
                     return ir::evaluate_convert(bits, narrow, ir::evaluate_convert(Scalar::i32, real, integers[row]));
                   });
      bench.run();
    }
  }
}

TEST_P(EmitScalars, ALoopMaySetAFlagToTheSameValueEachTurn) {
  const Column column = awkward_values(Scalar::i32);
  Bench bench(GetParam(), column.size());
  ir::Builder& out = bench.out;
  const ir::Value input = bench.input(Scalar::i32, column);
  const ir::Value is_zero = out.apply(eq, input, 0);
  const ir::Value is_negative = out.apply(lt, input, 0);
  const auto set_flag = [&](ir::Value /*turn*/, const ir::Values& /*flag*/) { return ir::Values{is_negative}; };
  const ir::Value flag = out.for_(out.integer(Scalar::i32, 2), out.integer(Scalar::i32, 9), {is_zero}, set_flag)[0];
  bench.expect("the flag", out.convert(flag, Scalar::i32), [&](std::size_t row) { return column[row] >> 63; });
  bench.run();
}

TEST_P(EmitScalars, AtomicsReturnTheOldValueAndLeaveTheNew) {
  for (const Scalar type : all_scalars()) {
    const std::array<Column, 3> columns = awkward_rows(type);
    Bench bench(GetParam(), columns[0].size());
    const ir::Value operand = bench.input(type, columns[1]);
    for (const Opcode code : {add, mul, min, max, bit_and, bit_or, bit_xor}) {
      if (!ir::admits(ir::info(code).domain, type)) continue;
      const auto combined = [&, code](std::size_t row) {
        return ir::evaluate(code, type, std::array{columns[0][row], columns[1][row]});
      };
      const ir::MemoryId cells = bench.memory(type, columns[0]);
      bench.expect("result of " + label(code, type), bench.out.atomic(code, cells, {&bench.row, 1}, operand),
                   [&](std::size_t row) { return columns[0][row]; });
      bench.expect("atomic " + label(code, type), bench.load(cells), combined);
    }
    bench.run();
  }
}

TEST_P(EmitScalars, LoadsThatAreNotReachedTouchNoMemory) {
  for (const bool is_written : {false, true}) {
    Bench bench(GetParam(), 1);
    ir::Builder& out = bench.out;
    const ir::MemoryId cells = bench.memory(Scalar::i32, {});
    const ir::Value zero = bench.input(Scalar::i32, {0});
    const ir::Value wild = bench.input(Scalar::i64, {Bits{1} << 50});
    const auto load = [&] { return ir::Values{out.load(cells, {&wild, 1})}; };
    const auto none = [](std::size_t) { return 0; };
    if (is_written) out.store(cells, {&bench.row, 1}, zero);
    bench.expect("branch", out.if_(out.apply(ne, zero, 0), load, [&] { return ir::Values{zero}; })[0], none);
    const auto add_cell = [&](ir::Value index, const ir::Values& sum) {
      const ir::Value offset = out.apply(add, {wild, out.convert(index, Scalar::i64)});
      return ir::Values{out.apply(add, {sum[0], out.load(cells, {&offset, 1})})};
    };
    bench.expect("loop", out.for_(out.integer(Scalar::i32, 0), zero, {zero}, add_cell)[0], none);
    bench.run();
  }
}

bool is_flushed(std::size_t /*row*/, Bits wanted, Bits actual) {
  return std::abs(bits_to_double(Scalar::f32, wanted)) < std::numeric_limits<float>::min() &&
         bits_to_double(Scalar::f32, actual) == 0;
}

TEST_P(Emit, ApproximationsAreCloseAndKeepSpecialValues) {
  const Column column = awkward_values(Scalar::f32);
  Bench bench(GetParam(), column.size(), true);
  const ir::Value input = bench.input(Scalar::f32, column);
  std::vector<Opcode> codes{rsqrt, sqrt};
  if (GetParam().arch != Arch::cpu || GetParam().is_dry_run) codes.insert(codes.end(), {exp, log, sin, cos});
#ifndef __x86_64__
  if (codes.size() == 2) codes = {sqrt};
#endif
  for (const Opcode code : codes) {
    const auto meaning = [&, code](std::size_t row) { return ir::evaluate(code, Scalar::f32, {&column[row], 1}); };
    const auto is_close = [&, code](std::size_t row, Bits wanted_bits, Bits actual_bits) {
      const double x = std::abs(bits_to_double(Scalar::f32, column[row]));
      const double wanted = bits_to_double(Scalar::f32, wanted_bits);
      double tolerance = 0x1p-21 * std::abs(wanted);
      if (code == exp && is_flushed(row, wanted_bits, actual_bits)) return true;
      if (code == exp) tolerance *= 1 + x;
      if (code == log) tolerance += 0x1p-21;
      if (code == sin || code == cos) tolerance = 0x1p-20 * (1 + x);
      return std::isfinite(wanted) && std::abs(bits_to_double(Scalar::f32, actual_bits) - wanted) <= tolerance;
    };
    bench.expect(label(code, Scalar::f32), bench.out.apply(code, {input}), meaning, is_close);
  }
  bench.run();
}

TEST_P(Emit, QuickReciprocalsAreExactUnlessSubnormal) {
  Column column = awkward_values(Scalar::f32);
  for (int step = -4000; step < 4000; ++step) column.push_back(bits_from_double(Scalar::f32, step / 100.0));
  Bench bench(GetParam(), column.size(), true);
  const Bits one = bits_from_double(Scalar::f32, 1);
  const ir::Value unit = bench.out.constant(Scalar::f32, one);
  const ir::Value divisor = bench.out.apply(add, {bench.input(Scalar::f32, column), unit});
  const auto meaning = [&](std::size_t row) {
    return ir::evaluate(div, Scalar::f32,
                        std::array{one, ir::evaluate(add, Scalar::f32, std::array{column[row], one})});
  };
  bench.expect("reciprocal", bench.out.apply(div, {unit, divisor}), meaning, is_flushed);
  bench.run();
}

TEST_P(Emit, QuotientsThatShareADivisorAreWithinAnUlpAndExactWhereTheyCanBe) {
  if (GetParam().arch == Arch::vulkan) GTEST_SKIP() << "its drivers bound division only over part of the range";
  std::array<Column, 3> columns = awkward_rows(Scalar::f32);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int row = 0; row < 100'000; ++row) {
    // Half of these have few enough bits for their product to be exact.
    const Bits mask = row % 2 == 0 ? 0xffff'f000 : 0xffff'ffff;
    const std::array factors{random() & mask, random() & mask};
    columns[0].push_back(ir::evaluate(mul, Scalar::f32, factors));
    columns[1].push_back(factors[1]);
  }
  Bench bench(GetParam(), columns[0].size(), true);
  const std::array inputs{bench.input(Scalar::f32, columns[0]), bench.input(Scalar::f32, columns[1])};
  const auto meaning = [&](std::size_t row) {
    return ir::evaluate(div, Scalar::f32, std::array{columns[0][row], columns[1][row]});
  };
  int misrounded = 0;
  const auto is_close = [&](std::size_t row, Bits wanted, Bits actual) {
    const double quotient = bits_to_double(Scalar::f32, wanted);
    const double product = quotient * bits_to_double(Scalar::f32, columns[1][row]);
    const bool is_exact = product == bits_to_double(Scalar::f32, columns[0][row]);
    if ((is_exact && std::abs(quotient) >= std::numeric_limits<float>::min()) || !std::isfinite(product)) return false;
    misrounded += std::abs(quotient) > 0x1p-100 ? 1 : 0;
    return actual == wanted + 1 || actual + 1 == wanted;
  };
  bench.expect("quotient", bench.out.apply(div, inputs), meaning, is_close);
  bench.expect("x / x", bench.out.apply(div, {inputs[1], inputs[1]}), [&](std::size_t row) {
    return ir::evaluate(div, Scalar::f32, std::array{columns[1][row], columns[1][row]});
  });
  bench.run();
  EXPECT_LE(misrounded, 3);
}

TEST_P(EmitVectors, LanesThatAreOffTouchNoMemory) {
  constexpr std::size_t rows = 64;
  for (const Scalar type : {Scalar::u1, Scalar::u8, Scalar::f16, Scalar::i32, Scalar::f64}) {
    Column values(rows);
    Column is_on(rows);
    Column offsets(rows);
    for (std::size_t row = 0; row < rows; ++row) {
      values[row] = type == Scalar::u1 ? row / 2 % 2 : row + 1;
      is_on[row] = row % 3 != 0 ? 1 : 0;
      offsets[row] = is_on[row] != 0 ? (row ^ 1) + 5 : 1 << 30;
    }
    Bench bench(GetParam(), rows);
    ir::Builder& out = bench.out;
    const ir::MemoryId source = bench.memory(type, values);
    const ir::MemoryId stored = bench.memory(type, {});
    const ir::MemoryId scattered = bench.memory(type, {});
    const ir::Value mask = bench.input(Scalar::u1, is_on);
    const ir::Value neighbour = bench.input(Scalar::i32, offsets);
    out.store_lanes(stored, mask, bench.row, bench.load(source));
    out.store_lanes(scattered, mask, neighbour, bench.load(source), -5);

    const auto masked = [&](std::size_t row) { return is_on[row] * values[row]; };
    bench.expect("masked load", out.load_lanes(source, mask, bench.row), masked);
    bench.expect("masked store", bench.load(stored), masked);
    bench.expect("gather", out.load_lanes(source, mask, neighbour, -5),
                 [&](std::size_t row) { return is_on[row] * values[row ^ 1]; });
    bench.expect("scatter", bench.load(scattered), [&](std::size_t row) { return masked(row ^ 1); });
    bench.run();
  }
}

TEST_P(EmitVectors, OpsAcrossLanes) {
  const auto width = static_cast<std::size_t>(lanes());
  for (const Scalar type : {Scalar::i8, Scalar::u32, Scalar::f32}) {
    // Sums and products of these are exact in any order.
    Column column(3 * width);
    for (std::size_t row = 0; row < column.size(); ++row) {
      column[row] =
          ir::evaluate_convert(Scalar::i32, type, bits_from_integer(Scalar::i32, std::array{1, -2, 4}[row % 3]));
    }
    Bench bench(GetParam(), column.size());
    ir::Builder& out = bench.out;
    const ir::Value input = bench.input(type, column);
    for (const Opcode code : {add, mul, min, max, bit_and, bit_or, bit_xor}) {
      if (!ir::admits(ir::info(code).domain, type)) continue;
      bench.expect(label(code, type), out.splat(out.reduce(code, input), lanes()), [&, code](std::size_t row) {
        const auto gang = std::span(column).subspan(row / width * width, width);
        return std::accumulate(gang.begin(), gang.end(), ir::identity(code, type),
                               [&](Bits a, Bits b) { return ir::evaluate(code, type, std::array{a, b}); });
      });
    }
    std::vector<int> odd_lanes_down(width, -1);
    std::vector<int> even_lanes_twice(width);
    for (int lane = 0; lane < lanes(); lane += 2) {
      odd_lanes_down[lane] = lane + 1;
      even_lanes_twice[lane] = even_lanes_twice[lane + 1] = lanes() + lane;
    }
    bench.expect("shuffle", out.shuffle(input, out.shuffle(input, input, odd_lanes_down), even_lanes_twice),
                 [&](std::size_t row) { return column[row | 1]; });
    const ir::Value mask = out.apply(eq, {input, out.splat(out.extract(input, 1), lanes())});
    bench.expect("mask_bits", out.splat(out.pure(mask_bits, Scalar::u64, {&mask, 1}), lanes()),
                 [&](std::size_t) { return 0x2492 & ((1U << width) - 1); });
    bench.run();
  }
}

TEST_P(Emit, MasksCrossBranchesAndLoops) {
  constexpr std::size_t rows = 48;
  Column limits(rows);
  for (std::size_t row = 0; row < rows; ++row) limits[row] = row * 7 % 11;
  Bench bench(GetParam(), rows);
  ir::Builder& out = bench.out;
  const ir::Value limit = bench.input(Scalar::i32, limits);
  const ir::Value zero = out.integer(out.type(limit), 0);
  const ir::Values counted = out.while_({out.apply(lt, {zero, limit}), zero}, [&](const ir::Values& carried) {
    const ir::Value any = lanes() > 1 ? out.reduce(bit_or, carried[0]) : carried[0];
    out.exit(out.apply(bit_not, {any}), carried);
    const ir::Value count = out.select(carried[0], out.apply(add, carried[1], 1), carried[1]);
    const auto goes_on = [&] { return ir::Values{out.apply(bit_and, {carried[0], out.apply(lt, {count, limit})})}; };
    return ir::Values{out.if_(any, goes_on, [&] { return ir::Values{out.boolean(false, lanes())}; })[0], count};
  });
  bench.expect("last mask", counted[0], [](std::size_t) { return 0; });
  bench.expect("count", counted[1], [&](std::size_t row) { return limits[row]; });
  bench.run();
}

INSTANTIATE_TEST_SUITE_P(Scalars, Emit, testing::ValuesIn(scalar_emitters()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Vectors, Emit, testing::ValuesIn(vector_emitters()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, EmitScalars, testing::ValuesIn(scalar_emitters()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, EmitVectors, testing::ValuesIn(lane_moving_emitters()), testing::PrintToStringParamName());

}  // namespace
}  // namespace raddle::test
