// Replaces each access to a sparse field or level with lookups in its tree, and collects freed blocks between tasks.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "ir/rewriter.h"
#include "lib/sparse_cells.h"
#include "passes/lower_sparse.h"
#include "passes/sparse_stencils.h"

namespace raddle::passes {

class SparseRewriter : public ir::Rewriter {
 public:
  SparseRewriter(const ir::Function& function, lang::Context& trace,
                 const std::map<std::uint32_t, SparseMeaning>& meanings, bool on_gpu);

  SparseKernel lower(lang::Context& trace);

 protected:
  /// The op at hand, on the cell of its member's array that has this number.
  using Access = std::function<lang::Expr(const lang::Expr& cell)>;

  // What a loop over active cells does better.
  virtual void rewrite_loop(const ir::Op& parallel) = 0;
  virtual lang::Expr read(const ir::Op& op, lib::SparseCells& tree, int level, const Access& load);
  virtual lang::Expr activate(const ir::Op& op, lib::SparseCells& tree, int level, const lib::Position& at);

  void rewrite(const ir::Op& op) override;
  [[nodiscard]] const SparseMeaning* meaning_of(const ir::Op& op) const;

  lang::Context context;
  bool on_gpu;
  std::vector<const lib::SparsePlan*> plans;  ///< In an order that does not depend on their addresses.
  std::map<const lib::SparsePlan*, lib::SparseCells> trees;

 private:
  using Member = std::pair<const lib::SparsePlan*, int>;

  void anticipate(const ir::Op& loop);
  void note_call();
  void end_task();
  void rewrite_routine(const ir::Op& routine);
  void rewrite_parallel(const ir::Op& loop);
  void find_owned(const ir::Op& loop);

  lib::Scalars indices_of(const ir::Op& op, const lib::SparseCells& tree, int level);
  lib::Position position_of(const ir::Op& op, const lib::SparseCells& tree, int level);
  void lower(const ir::Op& op, const SparseMeaning& meaning);
  void lower_field(const ir::Op& op, const SparseMeaning& meaning, lib::SparseCells& tree);
  lang::Expr access(const ir::Op& op, lib::SparseCells& tree, int member, ir::Value component);
  lang::Expr repeat(const ir::Op& op, ir::MemoryId memory, const lang::Expr& cell, ir::Value component, bool is_owned);
  [[nodiscard]] lang::Expr zero_for(const ir::Op& op) const;

  const std::map<std::uint32_t, SparseMeaning>& meanings_;
  std::map<const lib::SparsePlan*, std::set<int>> littered_by_calls_;
  std::set<Member> frozen_;
  std::set<Member> owned_;
  Stencils stencils_;
  std::vector<SparseKernel::Capture> captures_;
};

}  // namespace raddle::passes
