// Loops over a mesh's elements and their neighbours, and the attributes that they carry. See `docs/meshes.md`.
#pragma once

#include "raddle/driver/mesh.h"
#include "raddle/embed/control.h"
#include "raddle/embed/field.h"

namespace raddle {

class Neighbours;

/// One vertex, edge, face or cell in a kernel.
class Element {
  using Where = embed::Where;

 public:
  /// The one with that id.
  Element(const Elements& elements, const embed::Argument& id) : Element(elements.slot_of(id.use()), elements) {}
  static Element in_slot(const Elements& elements, const embed::Argument& slot) { return {slot.use(), elements}; }
  static Element in_patch(const Elements& elements, const embed::Argument& patch, const embed::Argument& local);

  Element(const Element&) = default;
  /// Assignment would happen while tracing. Keep an id in a `Var`.
  Element& operator=(const Element&) = delete;

  [[nodiscard]] const Elements& elements() const { return elements_; }
  /// In the user's numbering.
  [[nodiscard]] Value<int> id(const Where& where = Where::current()) const;
  [[nodiscard]] Value<int> slot() const { return Value<int>(slot_); }
  [[nodiscard]] Value<int> patch(const Where& where = Where::current()) const;
  /// Its number within its patch.
  [[nodiscard]] Value<int> local(const Where& where = Where::current()) const;

  [[nodiscard]] Neighbours neighbours(ElementKind kind) const;
  [[nodiscard]] Neighbours verts() const;
  [[nodiscard]] Neighbours edges() const;
  [[nodiscard]] Neighbours faces() const;
  [[nodiscard]] Neighbours cells() const;

 private:
  friend class Neighbours;
  Element(lang::Expr slot, Elements elements) : elements_(std::move(elements)), slot_(std::move(slot)) {}

  Elements elements_;
  lang::Expr slot_;
};

/// Those of one kind that touch an element.
class Neighbours {
 public:
  Neighbours(const Element& element, ElementKind kind) : from_(element), to_(element.elements().sibling(kind)) {}

  [[nodiscard]] Value<int> size(const embed::Where& where = embed::Where::current()) const;
  Element operator[](const embed::Argument& number) const;

 private:
  Element from_;
  Elements to_;
};

template <embed::Statements<Element> Body>
void parallel_for(const Elements& elements, const Body& body, const LoopConfig& config = {},
                  const embed::Where& where = embed::Where::current()) {
  const auto visit = [&](const Value<int>& slot) {
    elements.note_loop();
    body(Element::in_slot(elements, slot));
  };
  parallel_for(elements.size(), visit, config, where);
}

template <embed::Statements<Element> Body>
void for_(const Elements& elements, const Body& body, const embed::Where& where = embed::Where::current()) {
  for_(elements.size(), [&](const Value<int>& slot) { body(Element::in_slot(elements, slot)); }, where);
}

template <embed::Statements<Element> Body>
void for_(const Neighbours& neighbours, const Body& body, const embed::Where& where = embed::Where::current()) {
  for_(neighbours.size(where), [&](const Value<int>& number) { body(neighbours[{number, where}]); }, where);
}

namespace embed {

/// An `Attribute` without its type.
class UntypedAttribute {
 public:
  [[nodiscard]] const Elements& elements() const { return elements_; }

 protected:
  /// Throws unless there is a cell for each element, from index 0.
  UntypedAttribute(Elements elements, std::int64_t cell_count, int origin);
  void check_count(std::size_t count) const;
  /// Throws if the element is of another mesh or kind.
  [[nodiscard]] Value<int> slot_of(const Element& element) const;

 private:
  Elements elements_;
};

}  // namespace embed

/// A value for each element, stored in the order of the patches. Kernels capture it, and the host indexes it by id.
template <class T>
class Attribute : public embed::UntypedAttribute {
 public:
  explicit Attribute(const Elements& elements) : Attribute(elements, Field<T>(elements.device(), {elements.size()})) {}
  /// Such as one from `interleave`.
  Attribute(const Elements& elements, Field<T> by_slot)
      : UntypedAttribute(elements, by_slot.size(), by_slot.origin(0)), by_slot_(std::move(by_slot)) {}

  /// The ordinary field underneath.
  [[nodiscard]] const Field<T>& by_slot() const { return by_slot_; }

  Ref<T> operator[](const Element& element) const { return by_slot_[slot_of(element)]; }

  Attribute with(Derivative kind) const {  // NOLINT(modernize-use-nodiscard): also a statement.
    return {elements(), by_slot_.with(kind)};
  }
  [[nodiscard]] Attribute grad() const { return {elements(), by_slot_.grad()}; }
  [[nodiscard]] Attribute dual() const { return {elements(), by_slot_.dual()}; }

  [[nodiscard]] T get(std::int64_t id) const { return by_slot_.get({elements().slot_of(id)}); }
  void set(std::int64_t id, const T& value) const { by_slot_.set({elements().slot_of(id)}, value); }
  void fill(const T& value) const { by_slot_.fill(value); }

  void copy_from(std::span<const T> values) const {
    check_count(values.size());
    const auto reordered = std::make_unique<T[]>(values.size());  // A vector would pack bools.
    T* next = reordered.get();
    for (const int id : elements().ids()) *next++ = values[id];
    by_slot_.copy_from({reordered.get(), values.size()});
  }
  [[nodiscard]] auto to_vector() const {
    const auto reordered = by_slot_.to_vector();
    auto values = reordered;
    auto next = values.begin();
    for (const int slot : elements().slots()) *next++ = reordered[slot];
    return values;
  }

 private:
  Field<T> by_slot_;
};

/// On a GPU, each block of threads of the next loop over a mesh takes a patch, and keeps the patch's part of the
/// attribute in shared memory.
template <class T>
void mesh_local(const Attribute<T>& attribute) {
  attribute.elements().stage(attribute.by_slot().cells());
}

}  // namespace raddle
