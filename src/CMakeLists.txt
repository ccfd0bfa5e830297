include(CheckLinkerFlag)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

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
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS core/*.cpp runtime/*.cpp deploy/*.cpp)
list(REMOVE_ITEM sources ${runtime_sources})

# `raddle_runtime` runs saved modules. `raddle` holds all of it too, and the compiler.
add_library(raddle_runtime_objects OBJECT ${runtime_sources})
add_library(raddle_runtime SHARED $<TARGET_OBJECTS:raddle_runtime_objects>)
add_library(raddle SHARED ${sources} $<TARGET_OBJECTS:raddle_runtime_objects>)
add_library(raddle::raddle ALIAS raddle)
add_library(raddle::runtime ALIAS raddle_runtime)
set_target_properties(raddle_runtime PROPERTIES EXPORT_NAME runtime)

foreach(target raddle_runtime_objects raddle_runtime raddle)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(raddle PRIVATE ${llvm_archives} ${llvm_system_libraries})

list(FILTER sources INCLUDE REGEX "/codegen/llvm/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-isystem${llvm_headers}")

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
check_linker_flag(CXX -fuse-ld=lld RADDLE_HAS_LLD)
foreach(target raddle_runtime raddle)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections,--as-needed
                                        LINKER:-Bsymbolic-functions,--build-id)
  if(RADDLE_HAS_LLD)
    target_link_options(${target} PUBLIC $<BUILD_INTERFACE:-fuse-ld=lld>)
  endif()
endforeach()
