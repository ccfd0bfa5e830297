#include "codegen/spirv/module.h"

#include <cstring>

#include "raddle/core/error.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;

constexpr std::uint32_t version_1_5 = 0x00010500;

Words literal(std::string_view text) {
  Words words((text.size() / sizeof(Word)) + 1, 0);
  for (std::size_t at = 0; at < text.size(); ++at) {
    words[at / sizeof(Word)].value |= static_cast<std::uint32_t>(text[at]) << (8 * (at % sizeof(Word)));
  }
  return words;
}

}  // namespace

void Code::add(spv::Op op, const Words& operands) {
  if (operands.size() >= spv::OpCodeMask) {
    throw Error(ErrorKind::device, "the kernel needs a longer instruction than SPIR-V has; split it into several");
  }
  words.emplace_back(((operands.size() + 1) << spv::WordCountShift) | Word(op).value);
  words.insert(words.end(), operands.begin(), operands.end());
}

Module::Module() {
  using enum spv::Capability;
  capabilities_ = {Shader, Int64, PhysicalStorageBufferAddresses, VulkanMemoryModel, VulkanMemoryModelDeviceScope};
}

void Module::require(spv::Capability capability, std::string_view extension) {
  capabilities_.insert(capability);
  if (!extension.empty()) extensions_.insert(extension);
}

Id Module::type(spv::Op op, const Words& operands) {
  Id& id = declared_[joined({op}, operands)];
  if (id == 0) id = distinct_type(op, operands);
  return id;
}

Id Module::distinct_type(spv::Op op, const Words& operands) {
  const Id id = fresh_id();
  declarations_.add(op, joined({id}, operands));
  return id;
}

Id Module::constant(spv::Op op, Id type, const Words& operands) {
  Id& id = declared_[joined({op, type}, operands)];
  if (id == 0) {
    id = fresh_id();
    declarations_.add(op, joined({type, id}, operands));
  }
  return id;
}

Id Module::global_variable(spv::StorageClass storage, Id pointee) {
  const Id id = globals_.emplace_back(fresh_id());
  declarations_.add(OpVariable, {pointer_type(storage, pointee), id, storage});
  return id;
}

void Module::decorate(Id target, const Words& decoration) {
  decorations_.add(OpDecorate, joined({target}, decoration));
}

void Module::decorate_member(Id type, int member, const Words& decoration) {
  decorations_.add(OpMemberDecorate, joined({type, member}, decoration));
}

std::string Module::finish(Id entry) const {
  Code all{{spv::MagicNumber, version_1_5, 0, next_id_, 0}};
  for (const spv::Capability capability : capabilities_) all.add(OpCapability, {capability});
  for (const std::string_view extension : extensions_) all.add(OpExtension, literal(extension));
  all.add(OpExtInstImport, joined({glsl_instructions_}, literal("GLSL.std.450")));
  all.add(OpMemoryModel, {spv::AddressingModel::PhysicalStorageBuffer64, spv::MemoryModel::Vulkan});
  all.add(OpEntryPoint, joined(joined({spv::ExecutionModel::GLCompute, entry}, literal(entry_name)), globals_));
  for (const Words& mode : modes_) all.add(OpExecutionMode, joined({entry}, mode));
  for (const Code* section : {&decorations_, &declarations_, &functions_}) all.append(*section);

  std::string bytes(all.words.size() * sizeof(Word), '\0');
  std::memcpy(bytes.data(), all.words.data(), bytes.size());
  return bytes;
}

}  // namespace raddle::codegen::spirv
