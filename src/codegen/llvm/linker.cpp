#include "codegen/llvm/linker.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <bit>
#include <cstdint>
#include <mutex>

#include "raddle/core/error.h"
#include "raddle/core/types.h"
#include "runtime/fork.h"

namespace raddle::codegen {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) throw Error(ErrorKind::internal, "could not link a kernel: " + llvm::toString(std::move(error)));
}

template <class T>
T take(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::move(*expected);
}

/// A bf16 is returned in the low bits of a float's register.
template <class Real>
float round_to_bf16(Real value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits_from_double(Scalar::bf16, value)));
}

/// External code may round to bf16, which libgcc cannot before version 13.
void* find_routine(const std::string& name) {
  if (name == "__truncsfbf2") return reinterpret_cast<void*>(&round_to_bf16<float>);
  if (name == "__truncdfbf2") return reinterpret_cast<void*>(&round_to_bf16<double>);
  return dlsym(RTLD_DEFAULT, name.c_str());
}

/// Finds the routines that stand in for missing instructions: `memset`, `fmaf`, conversions of f16. ORC's own search
/// sees only global libraries, which ours need not be under Python.
class HostRoutines final : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = find_routine((*name).str())) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

}  // namespace

struct Linker::Session {
  Session() {
    // ORC would print these, and then report a vaguer error.
    execution.setErrorReporter([this](llvm::Error error) { problem = llvm::toString(std::move(error)); });
    routines.addGenerator(std::make_unique<HostRoutines>());
  }
  ~Session() { llvm::consumeError(execution.endSession()); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  orc::ExecutionSession execution{
      take(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer{execution};
  orc::JITDylib& routines = execution.createBareJITDylib("routines");
  std::uint64_t libraries = 0;
  std::string problem;
  std::recursive_mutex mutex;
};

Linker::Linker() : session_(std::make_shared<Session>()) {}

Linker::Linked Linker::link(std::string_view object, const char* symbol) const {
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(session_->mutex);
  orc::JITDylib& library = session_->execution.createBareJITDylib(std::to_string(session_->libraries++));
  std::shared_ptr<void> code(&library, [session = session_](orc::JITDylib* finished) {
    const runtime::ForkDelay delay;
    const std::scoped_lock lock(session->mutex);
    llvm::consumeError(session->execution.removeJITDylib(*finished));
    session->execution.getSymbolStringPool()->clearDeadEntries();
  });
  library.addToLinkOrder(session_->routines);
  check(session_->layer.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  llvm::Expected<orc::ExecutorSymbolDef> entry = session_->execution.lookup({&library}, symbol);
  if (!entry) {
    llvm::consumeError(entry.takeError());
    throw Error(ErrorKind::device, "could not link a kernel: " + session_->problem);
  }
  return {entry->toPtr<void*>(), std::move(code)};
}

}  // namespace raddle::codegen
