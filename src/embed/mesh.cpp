#include "raddle/embed/mesh.h"

#include <fmt/core.h>

#include <utility>

namespace raddle {

Element Element::in_patch(const Elements& elements, const embed::Argument& patch, const embed::Argument& local) {
  return {lang::apply(Opcode::add, {elements.patch_offset(patch.use()), local.use()}), elements};
}

Value<int> Element::id(const Where& where) const {
  embed::mark(where);
  return Value<int>(elements_.id_of(slot_));
}

Value<int> Element::patch(const Where& where) const {
  embed::mark(where);
  return Value<int>(elements_.patch_of(slot_));
}

Value<int> Element::local(const Where& where) const {
  embed::mark(where);
  return Value<int>(lang::apply(Opcode::sub, {slot_, elements_.patch_offset(elements_.patch_of(slot_))}));
}

Neighbours Element::neighbours(ElementKind kind) const { return {*this, kind}; }
Neighbours Element::verts() const { return neighbours(ElementKind::vertex); }
Neighbours Element::edges() const { return neighbours(ElementKind::edge); }
Neighbours Element::faces() const { return neighbours(ElementKind::face); }
Neighbours Element::cells() const { return neighbours(ElementKind::cell); }

Value<int> Neighbours::size(const embed::Where& where) const {
  embed::mark(where);
  return Value<int>(from_.elements_.neighbour_count(from_.slot_, to_.kind()));
}

Element Neighbours::operator[](const embed::Argument& number) const {
  return {from_.elements_.neighbour(from_.slot_, to_.kind(), number.use()), to_};
}

namespace embed {

UntypedAttribute::UntypedAttribute(Elements elements, std::int64_t cell_count, int origin)
    : elements_(std::move(elements)) {
  check_count(cell_count);
  if (origin != 0) lang::fail(ErrorKind::argument, fmt::format("an attribute's field must start at 0, not {}", origin));
}

void UntypedAttribute::check_count(std::size_t count) const {
  if (std::cmp_equal(count, elements_.size())) return;
  lang::fail(ErrorKind::argument, fmt::format("the attribute has {} values, not {}", elements_.size(), count));
}

Value<int> UntypedAttribute::slot_of(const Element& element) const {
  if (element.elements() != elements_) {
    lang::fail(ErrorKind::type, "this attribute belongs to another mesh, or to another kind of element");
  }
  return element.slot();
}

}  // namespace embed
}  // namespace raddle
