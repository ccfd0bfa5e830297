#pragma once

#include <memory>
#include <string_view>

namespace raddle::codegen {

/// Maps object files into this process, through ORC. Any thread may call.
class Linker {
 public:
  struct Linked {
    void* entry;
    std::shared_ptr<void> code;  ///< Unmaps it when dropped, which may be after the linker is.
  };

  Linker();
  [[nodiscard]] Linked link(std::string_view object, const char* symbol) const;

 private:
  struct Session;
  std::shared_ptr<Session> session_;
};

}  // namespace raddle::codegen
