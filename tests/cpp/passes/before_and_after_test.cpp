// Each file in `cases` is named after a pass. It holds functions, each followed by `// becomes` and what the pass must
// make of it, or by `// stays`. Dead code is removed from the result first.
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "ir/rewriter.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/blocks/blocks.h"
#include "passes/cpu/gather_stencils.h"
#include "passes/cpu/keep_rows.h"
#include "passes/cpu/privatise.h"
#include "passes/gpu/blocks.h"
#include "passes/gpu/merge_accesses.h"
#include "passes/gpu/widen_walks.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using Pass = ir::Function (*)(const ir::Function&);

Target small_cpu() { return {.workers = 2, .vector_bytes = 16}; }

const std::map<std::string, Pass>& passes() {
  static const std::map<std::string, Pass> all{
      {"fold", [](const ir::Function& f) { return ir::Rewriter(f).run(); }},
      {"fold_extents", fold_extents},
      {"promote_locals", promote_locals},
      {"compare_squares", [](const ir::Function& f) { return compare_squares(f).value_or(f); }},
      {"fuse_loops", fuse_loops},
      {"unroll_rows", [](const ir::Function& f) { return unroll_rows(f, small_cpu()).value_or(f); }},
      {"unroll_rows_for_gpu",
       [](const ir::Function& f) { return unroll_rows(f, {.kind = Target::Kind::gpu}).value_or(f); }},
      {"sink_atomics", sink_atomics},
      {"gather_stencils", [](const ir::Function& f) { return gather_stencils(f).value_or(f); }},
      {"classify_atomics", [](const ir::Function& f) { return classify_atomics(f, small_cpu()); }},
      {"classify_atomics_for_gpu",
       [](const ir::Function& f) { return classify_atomics(f, {.kind = Target::Kind::gpu}); }},
      {"carry_cells", [](const ir::Function& f) { return carry_cells(f).value_or(f); }},
      {"carry_recurrences", [](const ir::Function& f) { return carry_recurrences(f).value_or(f); }},
      {"lower_layouts", lower_layouts},
      {"forward_memory", forward_memory},
      {"flatten_branches", [](const ir::Function& f) { return flatten_branches(f, {}); }},
      {"hoist_invariants", hoist_invariants},
      {"remove_dead_code", remove_dead_code},
      {"legalise",
       [](const ir::Function& f) { return legalise(f, {.approximations = {{Opcode::rsqrt, Scalar::f32}}}); }},
      {"form_blocks", [](const ir::Function& f) { return form_blocks(f, {}); }},
      {"converge_barriers", converge_barriers},
      {"form_async_copies", form_async_copies},
      {"name_members", [](const ir::Function& f) { return name_members(f, {.kind = Target::Kind::gpu}); }},
      {"widen_walks", widen_walks},
      {"merge_accesses", [](const ir::Function& f) { return merge_accesses(f, {}); }},
      {"privatise_scatters", [](const ir::Function& f) { return privatise_scatters(f, small_cpu()); }},
      {"keep_rows", [](const ir::Function& f) { return keep_rows(f, small_cpu()).value_or(f); }},
  };
  return all;
}

struct Case {
  std::string before;
  std::string after;
};

std::vector<Case> read_cases(const std::string& pass) {
  std::ifstream file("cases/" + pass + ".ir");
  std::vector<Case> cases;
  std::string text;
  bool expects_result = false;
  for (std::string line; std::getline(file, line);) {
    text += line + "\n";
    if (line == "// stays") cases.back().after = cases.back().before;
    if (line == "// becomes") expects_result = true;
    if (line != "}") continue;
    if (std::exchange(expects_result, false)) {
      cases.back().after = std::exchange(text, "");
    } else {
      cases.push_back({std::exchange(text, ""), ""});
    }
  }
  return cases;
}

class BeforeAndAfter : public testing::TestWithParam<std::string> {};

TEST_P(BeforeAndAfter, Match) {
  const std::vector<Case> cases = read_cases(GetParam());
  ASSERT_FALSE(cases.empty());
  for (const auto& [before, after] : cases) {
    const ir::Function input = ir::from_text(before);
    ir::verify(input);
    const ir::Function output = passes().at(GetParam())(input);
    ir::verify(output);
    const std::string actual = ir::to_text(remove_dead_code(output));
    EXPECT_TRUE(!after.empty() && actual == ir::to_text(ir::from_text(after))) << "It became\n" << actual;
  }
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const auto& entry : passes()) names.push_back(entry.first);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Passes, BeforeAndAfter, testing::ValuesIn(pass_names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace raddle::passes
