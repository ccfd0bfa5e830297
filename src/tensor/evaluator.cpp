#include "tensor/evaluator.h"

#include <algorithm>
#include <ranges>

#include "lang/context.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lang/control.h"

namespace raddle::tensor {

using lang::Expr;
using namespace lang::notation;

Evaluator::Evaluator(const Formula& formula, const Parameters& parameters)
    : formula_(&formula), parameters_(&parameters), atoms_(formula.space.size()), steps_(formula.steps.size()) {}

Expr Evaluator::number(std::int64_t value) const { return lang::integer(formula_->index_type, value); }

void Evaluator::bind(int axis, const Expr& value) { atoms_[axis] = lang::cast(value, formula_->index_type); }

void Evaluator::bind(const std::vector<int>& axes, Expr count) {
  if (axes.size() > 1) counts_.emplace_back(axes, lang::cast(count, formula_->index_type));
  for (std::size_t place = axes.size(); place-- > 0;) {
    const std::int64_t extent = formula_->space[axes[place]].extent;
    bind(axes[place], place == 0 ? count : count % extent);
    if (place > 0) count = count / extent;
  }
}

Evaluator Evaluator::in_run(std::vector<int> axes, const Expr& run, int length, int item) const {
  Evaluator point = *this;
  if (axes.empty()) return point;
  // The length multiplies last, so that the compiler sees that the run is aligned.
  const std::int64_t runs_of_a_line = formula_->space[axes.back()].extent / length;
  point.bind(axes.back(), ((axes.size() > 1 ? run % runs_of_a_line : run) * length) + item);
  axes.pop_back();
  point.bind(axes, run / runs_of_a_line);
  return point;
}

Expr Evaluator::index(const Index& index) {
  Expr sum = number(0);
  Index rest = index;
  // Digits that keep their weights are the count itself, which the compiler can see to be consecutive.
  for (const auto& [axes, count] : counts_) {
    const std::int64_t unit = rest.factor_of(axes.back());
    Index digits;
    for (std::int64_t weight = unit; const int axis : axes | std::views::reverse) {
      digits.add({{{axis, weight}}});
      weight *= formula_->space[axis].extent;
    }
    const auto is_there = [&](const Index::Term& term) { return rest.factor_of(term.atom) == term.factor; };
    if (!std::ranges::all_of(digits.terms, is_there)) continue;
    rest.add(digits, -1);
    sum = sum + (count * unit);
  }
  for (const auto [number, factor] : rest.terms) sum = sum + (atom(number) * factor);
  return sum + rest.constant;
}

Expr Evaluator::atom(int number) {
  if (atoms_[number]) return *atoms_[number];
  const Atom& atom = formula_->space[number];
  const auto within_extent = [&](const Expr& value) { return min(max(value, 0), atom.extent - 1); };
  const auto compute = [&]() -> Expr {
    switch (atom.kind) {
      case Atom::Kind::split:
        return index(atom.of);
      case Atom::Kind::quotient:
        return index(atom.of) / atom.number;
      case Atom::Kind::remainder:
        return index(atom.of) % atom.number;
      case Atom::Kind::clamp:
        return within_extent(index(atom.of));
      case Atom::Kind::argument:  // This shows the compiler its range.
        return within_extent(lang::cast(parameters_->arguments[atom.number], formula_->index_type));
      case Atom::Kind::value:
        return lang::cast(value(static_cast<int>(atom.number)), formula_->index_type);
      default:
        lang::fail(ErrorKind::internal, "a tensor's index uses an axis outside its loop");
    }
  };
  return *(atoms_[number] = compute());
}

Expr Evaluator::value(int step) {
  if (!steps_[step]) steps_[step] = compute(formula_->steps[step]);
  return *steps_[step];
}

Expr Evaluator::compute(const Step& step) {
  switch (step.kind) {
    case Step::Kind::load:
      return lib::at(parameters_->inputs[step.argument], {index(step.index)}).load();
    case Step::Kind::argument:
      return parameters_->arguments[step.argument];
    case Step::Kind::index:
      return lang::cast(index(step.index), step.type.scalar);
    case Step::Kind::map: {
      std::vector<Expr> operands;
      operands.reserve(step.operands.size());
      for (const int operand : step.operands) operands.push_back(value(operand));
      if (step.where != nullptr) lang::set_location(step.where->file, step.where->line);
      Expr element = apply_to_elements(step.op, operands, step.type);
      lang::Context::current().builder.location = {};  // The steps that follow come from other lines.
      return element;
    }
    case Step::Kind::same: {
      if (step.lookup) value(*step.lookup);
      if (step.bounds.empty()) return value(step.operands[0]);
      Expr is_inside = lang::boolean(true);
      for (const auto& [digit, extent] : step.bounds) {
        const Expr place = index(digit);
        is_inside = is_inside & (place >= 0) & (place < extent);
      }
      const Expr inside = value(step.operands[0]);
      return lang::select(is_inside, inside, value(step.operands[1]));
    }
    default:
      lang::fail(ErrorKind::internal, "a tensor's reduction or product is used before it is computed");
  }
}

void Evaluator::store_outputs() {
  if (formula_->scatter) return scatter(*formula_->scatter);
  for (std::size_t output = 0; output < formula_->outputs.size(); ++output) {
    const int step = formula_->outputs[output].step;
    const Expr element = value(step);
    lib::at(parameters_->outputs[output], {index(formula_->steps[step].index)}).store(element);
  }
}

void Evaluator::scatter(const Formula::Scatter& scatter) {
  const Expr place = lang::cast(value(scatter.number), formula_->index_type);
  const Expr element = value(formula_->outputs[0].step);
  lib::when(scatter.op == Op::select ? place >= 0 : lang::boolean(true), [&] {
    const lang::Place cell = lib::at(parameters_->outputs[0], {place});
    if (scatter.op != Op::add) return cell.store(element);
    cell.atomic(element.scalar() == Scalar::u1 ? Opcode::bit_or : Opcode::add, element);
  });
}

}  // namespace raddle::tensor
