include(CheckLinkerFlag)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# LLVM is linked statically and hidden, so that it can share a process with the LLVM in Taichi, Numba or Mesa. Its
# CMake package insists on development files that we never use, so ask llvm-config instead.
function(ask_llvm variable)
  execute_process(COMMAND ${RADDLE_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_llvm(llvm_headers --includedir)
ask_llvm(llvm_archives --link-static --libfiles orcjit native nvptx instcombine scalaropts ipo irreader linker)
ask_llvm(llvm_system_libraries --link-static --system-libs)
# Only parts of LLVM that we leave out use these.
list(FILTER llvm_system_libraries EXCLUDE REGEX "z3|xml2")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(raddle SHARED ${sources})
add_library(raddle::raddle ALIAS raddle)
target_compile_features(raddle PUBLIC cxx_std_20)
target_compile_options(raddle PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
target_include_directories(raddle PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(raddle PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS} ${llvm_archives}
                                     ${llvm_system_libraries})

list(FILTER sources INCLUDE REGEX "/codegen/llvm/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-isystem${llvm_headers}")

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET raddle APPEND PROPERTY LINK_DEPENDS ${exports})
target_link_options(raddle PRIVATE LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections,--as-needed
                                   LINKER:-Bsymbolic-functions,--build-id)
check_linker_flag(CXX -fuse-ld=lld RADDLE_HAS_LLD)
if(RADDLE_HAS_LLD)
  target_link_options(raddle PUBLIC $<BUILD_INTERFACE:-fuse-ld=lld>)
endif()
