// Whatever the text, the parser and the verifier either refuse it with an `Error`, or accept a function that prints.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "ir/text.h"
#include "ir/verifier.h"

namespace raddle::ir {
namespace {

using Tokens = std::vector<std::string>;

Tokens split(std::string_view text) {
  Tokens tokens;
  const auto is_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '%'; };
  for (const char c : text) {
    if (tokens.empty() || (c != ' ' && !(is_word(c) && is_word(tokens.back().back())))) tokens.emplace_back();
    tokens.back() += c;
  }
  return tokens;
}

/// Every function in the passes' own tests.
std::vector<Tokens> examples() {
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator("../passes/cases"), {});
  std::vector<Tokens> functions;
  for (const std::filesystem::path& path : paths) {
    std::ifstream file(path);
    std::string text;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("function")) text.clear();
      text += line + '\n';
      if (line == "}") functions.push_back(split(text));
    }
  }
  return functions;
}

Tokens odd_tokens() {
  Tokens tokens = split(
      "0 1 255 256 65536 4294967295 9223372036854775807 0xffffffffffffffff 1e999 nan true ? u1 u1x4 i64 u64 f16 f32x8 "
      "i32x65535 yield with else at declare slots lanes block_size from left sum # $ @ \" \\ < > [ ] { } , : = * . \n");
  tokens.insert(tokens.end(), {"-1 ", "-9223372036854775808 ", "sum<16, 16, f32>", "at \"f\":1:2", std::string(1, 0)});
#define RADDLE_OP(code, ...) tokens.push_back(std::string(name(Opcode::code)) + ' ');
#define RADDLE_ELEMENTWISE(code, ...) RADDLE_OP(code, )
#include "raddle/core/ops.def"
  return tokens;
}

TEST(TextFuzz, DamagedTextIsRefusedOrRoundTrips) {
  const std::vector<Tokens> functions = examples();
  ASSERT_GT(functions.size(), 50U);
  const Tokens odd = odd_tokens();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  const auto any = [&](const auto& items) -> auto& { return items[random() % items.size()]; };
  const char* count = std::getenv("RADDLE_FUZZ_COUNT");
  int valid = 0;
  for (int round = 0; round < (count != nullptr ? 100 * std::stoi(count) : 10000); ++round) {
    Tokens tokens = any(functions);
    for (std::size_t changes = 1 + (random() % 2); changes > 0; --changes) {
      std::string& token = tokens[random() % tokens.size()];
      const std::string other = random() % 2 == 0 ? any(odd) : any(tokens);
      if (random() % 4 != 0) token.clear();
      if (token.empty() && random() % 3 == 0) continue;
      token += other;
    }
    std::string text;
    for (const std::string& token : tokens) text += token;

    Function function;
    try {
      function = from_text(text);
      verify(function);
    } catch (const Error&) {
      continue;
    }
    ++valid;
    const std::string printed = to_text(function, {.locations = true});
    ASSERT_NO_THROW(verify(function = from_text(printed))) << text << printed;
    ASSERT_EQ(to_text(function, {.locations = true}), printed) << text;
  }
  EXPECT_GT(valid, 100);
}

TEST(TextFuzz, EndlessNestingIsRefusedOrTakesNoStack) {
  const auto repeated = [](std::string_view start, std::string_view piece) {
    std::string text = "function f {\n" + std::string(start);
    for (int count = 0; count < 200000; ++count) text += piece;
    return text + "\n}";
  };
  EXPECT_THROW(from_text(repeated("", "if true {")), Error);
  EXPECT_THROW(from_text(repeated("%0:", "sum<1, 1, ")), Error);
  EXPECT_EQ(from_text(repeated("barrier", " at \"f\":1:1")).ops.size(), 1U);
}

}  // namespace
}  // namespace raddle::ir
