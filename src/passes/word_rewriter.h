// Replaces accesses to quantised fields with accesses to their words, one cell at a time.
//
// A write is a compare-and-swap of the word, so that its other members lose nothing. It is a plain load and store if no
// other iteration writes that word, and a plain store if it sets every member. Stores to one word wait for each other,
// and go as one.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "ir/rewriter.h"
#include "lang/context.h"
#include "passes/quantised_fields.h"

namespace raddle::passes {

class WordRewriter : public ir::Rewriter {
 public:
  WordRewriter(const ir::Function& function, const QuantisedFields& fields)
      : Rewriter(function), fields(fields), context(out) {}

 protected:
  struct Word {
    const QuantisedComponent* field;
    ir::Values subscript;
    lang::Expr shift;  ///< Of the cell, in bits.
  };
  using Change = std::function<lang::Expr(const lang::Expr& word)>;

  void rewrite(const ir::Op& op) override;
  ir::Values rewrite_region(ir::RegionId region) override;

  Word word_of(const ir::Op& access, const QuantisedComponent& field);
  // Outside its array, a word reads 0 and a write to it is dropped.
  lang::Expr read(const Word& word);
  void write(const Word& word, const lang::Expr& bits);
  /// Gives the word as it was.
  lang::Expr update(const Word& word, const Change& change);
  void flush();

  const QuantisedFields& fields;
  lang::Context context;

 private:
  struct Stores {
    Word word;
    ir::LocationId location;
    std::map<int, lang::Expr> values;  ///< By member.
  };

  void find_shared_words(const ir::Op& loop);
  [[nodiscard]] bool can_pass_stores(const ir::Op& op) const;
  void lower(const ir::Op& op, const std::vector<QuantisedComponent>& components);
  lang::Expr access(const ir::Op& op, const QuantisedComponent& field);
  lang::Expr update_cell(const Word& word, const Change& change);
  lang::Expr if_in_range(const Word& word, const lang::Lazy& access);

  std::optional<Stores> waiting_;
  /// The arrays in which two iterations of the current parallel loop may write one word.
  std::set<std::uint32_t> shared_;
};

}  // namespace raddle::passes
