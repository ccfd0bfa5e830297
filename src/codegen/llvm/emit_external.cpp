// Calls of code that we did not trace. It is the user's, so every mismatch is an error at the user's line.
#include <fmt/core.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>

#include "codegen/llvm/emission.h"

namespace raddle::codegen {
namespace {

using llvm::Value;

template <class Printable>
std::string text_of(const Printable& thing) {
  std::string text;
  llvm::raw_string_ostream(text) << thing;
  return text;
}

class ExternalCall {
 public:
  ExternalCall(Emission& emission, const ir::Op& op)
      : emission_(emission),
        builder_(emission.builder),
        module_(*builder_.GetInsertBlock()->getModule()),
        op_(op),
        code_(emission.source.externals[op.immediate]),
        arguments_(emission.source.operands(op).subspan(code_.kind == External::Kind::address ? 1 : 0)),
        declared_(declared_type()) {}

  void emit() {
    llvm::FunctionCallee callee = find_callee();
    found_ = callee.getFunctionType();
    llvm::SmallVector<Value*> arguments;
    for (llvm::Type* parameter : found_->params()) arguments.push_back(take(parameter));
    if (!arguments_.empty()) mismatch();
    llvm::CallInst* call = builder_.CreateCall(callee, arguments);
    if (auto* function = call->getCalledFunction()) {
      call->setCallingConv(function->getCallingConv());
      call->setAttributes(function->getAttributes().removeFnAttributes(builder_.getContext()));
    }
    if (code_.kind == External::Kind::address) extend_narrow_arguments(*call);
    if (emission_.on_gpu() && !code_.is_pure) call->setConvergent();
    if (!call->getType()->isVoidTy()) give(call);
    if (results_given_ != op_.result_count) mismatch();
    check_constants(*call);
  }

 private:
  [[noreturn]] void fail(const std::string& message, ErrorKind kind = ErrorKind::type) const {
    throw Error(kind, message, emission_.source.locations->chain(op_.location));
  }
  [[noreturn]] void mismatch() const {
    fail(fmt::format("'{}' has the type `{}`, but is declared as `{}`", code_.name, text_of(*found_),
                     text_of(*declared_)));
  }

  /// Unlike our own code, foreign code holds narrow floats as floats.
  llvm::Type* foreign_type(ir::Value value) {
    const Scalar scalar = emission_.source.type(value).scalar;
    if (!is_narrow_float(scalar)) return emission_.type(scalar);
    return scalar == Scalar::f16 ? builder_.getHalfTy() : builder_.getBFloatTy();
  }

  llvm::FunctionType* declared_type() {
    llvm::SmallVector<llvm::Type*> parameters;
    for (const ir::Value argument : arguments_) parameters.push_back(foreign_type(argument));
    llvm::SmallVector<llvm::Type*> results;
    for (const ir::Value result : op_.results()) results.push_back(foreign_type(result));
    llvm::Type* returned = results.empty()       ? builder_.getVoidTy()
                           : results.size() == 1 ? results[0]
                                                 : llvm::StructType::get(builder_.getContext(), results);
    return llvm::FunctionType::get(returned, parameters, false);
  }

  llvm::FunctionCallee find_callee() {
    switch (code_.kind) {
      case External::Kind::address:
        if (emission_.on_gpu()) fail("a GPU cannot call a function of the host; give it LLVM IR", ErrorKind::device);
        return {declared_, builder_.CreateIntToPtr(emission_.operand(op_, 0), builder_.getPtrTy())};
      case External::Kind::llvm:
        return linked_function();
      case External::Kind::assembly:
        return inline_assembly();
      case External::Kind::intrinsic:
        break;
    }
    return intrinsic();
  }

  llvm::FunctionCallee inline_assembly() {
    const std::string constraints =
        code_.is_pure ? code_.name : code_.name + (code_.name.empty() ? "" : ",") + "~{memory}";
    if (llvm::Error error = llvm::InlineAsm::verify(declared_, constraints)) {
      fail(fmt::format("the constraints '{}' do not suit `{}`: {}", code_.name, text_of(*declared_),
                       llvm::toString(std::move(error))));
    }
    return llvm::InlineAsm::get(declared_, code_.source, constraints, !code_.is_pure);
  }

  llvm::FunctionCallee intrinsic() {
    namespace intrinsics = llvm::Intrinsic;
    const intrinsics::ID id = intrinsics::lookupIntrinsicID(code_.name);
    if (id == intrinsics::not_intrinsic) fail(fmt::format("LLVM has no intrinsic called '{}'", code_.name));
    const std::string prefix = llvm::Triple::getArchTypePrefix(module_.getTargetTriple().getArch()).str();
    if (intrinsics::isTargetIntrinsic(id) && !code_.name.starts_with("llvm." + prefix + ".")) {
      fail(fmt::format("'{}' is for another processor: this one's start with 'llvm.{}.'", code_.name, prefix),
           ErrorKind::device);
    }
    llvm::SmallVector<llvm::Type*> overload;
    if (intrinsics::isOverloaded(id) && !intrinsics::getIntrinsicSignature(id, declared_, overload)) {
      fail(fmt::format("'{}' has no form of the type `{}`", code_.name, text_of(*declared_)));
    }
    return intrinsics::getOrInsertDeclaration(&module_, id, overload);
  }

  /// Everything in the user's module becomes private to ours, so that no two modules' names can clash.
  llvm::Function* linked_function() {
    const std::string symbol = fmt::format("raddle_external_{}", op_.immediate);
    if (llvm::Function* known = module_.getFunction(symbol)) return known;
    std::unique_ptr<llvm::Module> library = parse();
    llvm::Function* entry = library->getFunction(code_.name);
    if (entry == nullptr || entry->isDeclaration())
      fail(fmt::format("the LLVM module does not define '{}'", code_.name));
    for (llvm::GlobalObject& object : library->global_objects()) {
      if (object.isDeclaration() || object.hasAppendingLinkage()) continue;
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
      object.setComdat(nullptr);
    }
    for (llvm::Function& function : *library) {
      for (const char* choice : {"target-cpu", "target-features", "tune-cpu"}) function.removeFnAttr(choice);
    }
    entry->setName(symbol);
    entry->setLinkage(llvm::GlobalValue::ExternalLinkage);
    if (llvm::Linker::linkModules(module_, std::move(library))) fail("the LLVM module cannot be linked");
    entry = module_.getFunction(symbol);
    entry->setLinkage(llvm::GlobalValue::InternalLinkage);
    if (!entry->hasFnAttribute(llvm::Attribute::NoInline)) entry->addFnAttr(llvm::Attribute::AlwaysInline);
    return entry;
  }

  std::unique_ptr<llvm::Module> parse() {
    llvm::StringRef source = code_.source;
    source.consume_front("\xEF\xBB\xBF");
    llvm::SMDiagnostic problem;
    // LLVM's parser resolves values by name.
    builder_.getContext().setDiscardValueNames(false);
    std::unique_ptr<llvm::Module> library =
        llvm::parseIR(llvm::MemoryBufferRef(source, "module"), problem, builder_.getContext());
    if (!library) {
      const std::string line = problem.getLineNo() > 0 ? fmt::format(", at its line {}", problem.getLineNo()) : "";
      fail(fmt::format("cannot read the LLVM module{}: {}", line, problem.getMessage().str()), ErrorKind::syntax);
    }
    std::string faults;
    if (llvm::raw_string_ostream stream(faults); llvm::verifyModule(*library, &stream)) {
      fail("the LLVM module is not valid: " + faults, ErrorKind::syntax);
    }
    library->setTargetTriple(module_.getTargetTriple());
    library->setDataLayout(module_.getDataLayout());
    return library;
  }

  /// How many members an aggregate or a vector has; 0 for any other type.
  static std::uint64_t member_count(llvm::Type* type) {
    if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type)) return vector->getNumElements();
    return type->isStructTy() ? type->getStructNumElements() : type->isArrayTy() ? type->getArrayNumElements() : 0;
  }

  void require_match(llvm::Type* theirs, ir::Value ours) {
    const bool is_address = theirs->isPointerTy() && emission_.source.type(ours).scalar == Scalar::u64;
    if (!is_address && theirs != foreign_type(ours)) mismatch();
  }

  /// Makes a value of the type from as many arguments as that takes.
  Value* take(llvm::Type* type) {
    if (member_count(type) == 0) {
      if (arguments_.empty()) mismatch();
      const ir::Value argument = std::exchange(arguments_, arguments_.subspan(1)).front();
      require_match(type, argument);
      return builder_.CreateBitOrPointerCast(emission_[argument], type);
    }
    Value* whole = llvm::PoisonValue::get(type);
    for (unsigned k = 0; k < member_count(type); ++k) {
      Value* member = take(llvm::GetElementPtrInst::getTypeAtIndex(type, k));
      whole = type->isVectorTy() ? builder_.CreateInsertElement(whole, member, k)
                                 : builder_.CreateInsertValue(whole, member, k);
    }
    return whole;
  }

  /// Defines as many results as the value holds.
  void give(Value* value) {
    llvm::Type* type = value->getType();
    for (unsigned k = 0; k < member_count(type); ++k) {
      give(type->isVectorTy() ? builder_.CreateExtractElement(value, k) : builder_.CreateExtractValue(value, k));
    }
    if (member_count(type) > 0) return;
    if (results_given_ == op_.result_count) mismatch();
    const ir::Value result = op_.result(results_given_++);
    require_match(type, result);
    Value* held = builder_.CreateBitOrPointerCast(value, emission_.type(emission_.source.type(result)));
    emission_.define(result, builder_.CreateFreeze(held));
  }

  /// C's convention has the caller do this.
  void extend_narrow_arguments(llvm::CallInst& call) const {
    for (unsigned k = 0; k < call.arg_size(); ++k) {
      const Scalar scalar = emission_.source.type(emission_.source.operand(op_, k + 1)).scalar;
      if (is_float(scalar) || bit_width(scalar) >= 32) continue;
      call.addParamAttr(k, is_signed_integer(scalar) ? llvm::Attribute::SExt : llvm::Attribute::ZExt);
    }
  }

  void check_constants(const llvm::CallInst& call) const {
    for (unsigned k = 0; k < call.arg_size(); ++k) {
      if (call.paramHasAttr(k, llvm::Attribute::ImmArg) && !llvm::isa<llvm::Constant>(call.getArgOperand(k))) {
        fail(fmt::format("argument {} of '{}' must be a constant", k + 1, code_.name));
      }
    }
  }

  Emission& emission_;
  llvm::IRBuilder<>& builder_;
  llvm::Module& module_;
  const ir::Op& op_;
  const External& code_;
  std::span<const ir::Value> arguments_;  ///< Those not yet taken.
  llvm::FunctionType* declared_;
  llvm::FunctionType* found_ = nullptr;
  std::uint32_t results_given_ = 0;
};

}  // namespace

void emit_external(Emission& emission, const ir::Op& op) { ExternalCall(emission, op).emit(); }

}  // namespace raddle::codegen
