#include "tensor/index_space.h"

#include <algorithm>
#include <cstdlib>

namespace raddle::tensor {

void Index::add(const Index& other, std::int64_t factor) {
  constant += other.constant * factor;
  for (const Term& term : other.terms) {
    auto place = std::ranges::lower_bound(terms, term.atom, {}, &Term::atom);
    if (place == terms.end() || place->atom != term.atom) place = terms.insert(place, {term.atom, 0});
    place->factor += term.factor * factor;
    if (place->factor == 0) terms.erase(place);
  }
}

std::int64_t Index::factor_of(int atom) const {
  const auto found = std::ranges::find(terms, atom, &Term::atom);
  return found == terms.end() ? 0 : found->factor;
}

Index IndexSpace::add(Atom atom) {
  if (atom.extent == 1) return {};
  const auto is_same = [&](const Atom& known) {
    return atom.kind != Atom::Kind::axis && known.kind == atom.kind && known.extent == atom.extent &&
           known.number == atom.number && expanded(known.of) == expanded(atom.of);
  };
  const auto number = static_cast<int>(std::ranges::find_if(atoms_, is_same) - atoms_.begin());
  if (number == size()) atoms_.push_back(std::move(atom));
  return {{{number, 1}}};
}

void IndexSpace::split_for(const Index& index, std::int64_t divisor) {
  for (const auto [atom, factor] : expanded(index).terms) {
    if (atoms_[atom].kind != Atom::Kind::axis || divisor % factor != 0) continue;
    const std::int64_t inner = divisor / std::abs(factor);
    const std::int64_t extent = atoms_[atom].extent;
    if (inner == 1 || inner >= extent || extent % inner != 0) continue;
    Index both;
    both.add(add_axis(extent / inner), inner);
    both.add(add_axis(inner));
    atoms_[atom] = {Atom::Kind::split, extent, std::move(both)};
  }
}

std::array<Index, 2> IndexSpace::divide(const Index& index, std::int64_t divisor) {
  split_for(index, divisor);
  Index quotient;
  Index rest = expanded(index);
  std::erase_if(rest.terms, [&](const Index::Term& term) {
    if (term.factor % divisor == 0) quotient.terms.push_back({term.atom, term.factor / divisor});
    return term.factor % divisor == 0;
  });
  const std::int64_t low = range(rest)[0];
  quotient.constant = (low / divisor) - (low % divisor < 0 ? 1 : 0);
  rest.constant -= quotient.constant * divisor;
  const std::int64_t high = range(rest)[1];
  if (high < divisor) return {quotient, rest};
  quotient.add(add({Atom::Kind::quotient, (high / divisor) + 1, rest, divisor}));
  return {quotient, add({Atom::Kind::remainder, divisor, rest, divisor})};
}

Index IndexSpace::clamp(const Index& index, std::int64_t extent) {
  const auto [low, high] = range(index);
  return low >= 0 && high < extent ? index : add({Atom::Kind::clamp, extent, index});
}

Index IndexSpace::expanded(const Index& index) const {
  Index result{.constant = index.constant};
  for (const auto [atom, factor] : index.terms) {
    result.add(atoms_[atom].kind == Atom::Kind::split ? expanded(atoms_[atom].of) : Index{{{atom, 1}}}, factor);
  }
  return result;
}

std::array<std::int64_t, 2> IndexSpace::range(const Index& index) const {
  std::array ends{index.constant, index.constant};
  for (const auto [atom, factor] : index.terms) ends[factor < 0 ? 0 : 1] += (atoms_[atom].extent - 1) * factor;
  return ends;
}

std::vector<int> IndexSpace::dependencies(const Index& index) const {
  std::vector<bool> seen(atoms_.size());
  std::vector<int> axes;
  for (std::vector<Index::Term> left = index.terms; !left.empty();) {
    const int atom = left.back().atom;
    left.pop_back();
    if (seen[atom]) continue;
    seen[atom] = true;
    if (atoms_[atom].kind == Atom::Kind::axis) axes.push_back(atom);
    left.insert(left.end(), atoms_[atom].of.terms.begin(), atoms_[atom].of.terms.end());
  }
  std::ranges::sort(axes);
  return axes;
}

std::vector<int> IndexSpace::axes_of(const Index& index) const {
  std::vector<Index::Term> terms = expanded(index).terms;
  std::ranges::sort(terms, std::greater(), [](const Index::Term& term) { return std::abs(term.factor); });
  std::vector<int> axes(terms.size());
  std::ranges::transform(terms, axes.begin(), &Index::Term::atom);
  return axes;
}

bool IndexSpace::counts(const Index& index) const {
  const Index plain = expanded(index);
  const std::vector<int> axes = axes_of(plain);
  std::int64_t weight = volume(axes);
  return plain.constant == 0 && std::ranges::all_of(axes, [&](int axis) {
           weight /= atoms_[axis].extent;
           return atoms_[axis].kind == Atom::Kind::axis && plain.factor_of(axis) == weight;
         });
}

std::int64_t IndexSpace::volume(const std::vector<int>& axes) const {
  std::int64_t product = 1;
  for (const int axis : axes) product *= atoms_[axis].extent;
  return product;
}

}  // namespace raddle::tensor
