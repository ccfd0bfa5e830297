// What autodiff has made of one program so far.
#pragma once

#include <list>
#include <optional>
#include <string_view>
#include <vector>

#include "autodiff/races.h"
#include "driver/derived.h"
#include "driver/program_state.h"

namespace raddle::driver {

struct Derivatives {
  struct Key {
    std::vector<Facts> facts;
    autodiff::Slots differentiable;
    bool operator==(const Key&) const = default;
  };
  struct Watcher {
    Program program;
    std::vector<autodiff::Watch> watches;
  };

  runtime::LongMutex mutex;
  std::list<std::pair<Key, DerivedProgram>> tangents;
  std::list<std::pair<Key, Adjoint>> adjoints;
  std::list<std::pair<autodiff::Slots, DerivedProgram>> deactivators;
  std::optional<Program> lowered;
  std::optional<autodiff::Footprint> footprint;
  std::optional<Program> silent;
  std::optional<Watcher> watcher;
  bool is_repeatable = false;
  bool is_adjoint = false;
};

Derivatives& derivatives_of(Program::State& program);

std::vector<autodiff::Slot> array_slots(const Program::State& program);
/// A program for `submit`, with arrays in these slots. If it `has_effects`, it reports and returns as the original
/// does.
Program make_program(const Program::State& original, ir::Function code, std::string_view suffix,
                     const std::vector<autodiff::Slot>& slots, bool has_effects = true);

}  // namespace raddle::driver
