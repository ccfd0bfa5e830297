include(CheckLinkerFlag)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# The libraries need only the C and C++ ones at run time, if the system has archives of the rest.
find_library(RADDLE_ZLIB NAMES libz.a z REQUIRED)
find_library(RADDLE_ZSTD NAMES libzstd.a zstd REQUIRED)
add_library(raddle_fmt STATIC ${PROJECT_SOURCE_DIR}/cmake/static_fmt.cpp)
target_link_libraries(raddle_fmt PRIVATE fmt::fmt)

# LLVM is linked statically and hidden, so that it can share a process with the LLVM in Taichi, Numba or Mesa. Its
# CMake package insists on development files that we never use, so ask llvm-config instead.
function(ask_llvm variable)
  execute_process(COMMAND ${RADDLE_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_llvm(llvm_archives --link-static --libfiles orcjit native nvptx instcombine scalaropts ipo irreader linker)
ask_llvm(llvm_system_libraries --link-static --system-libs)
# Only parts of LLVM that we leave out use the first two, and the others were found above.
list(FILTER llvm_system_libraries EXCLUDE REGEX "z3|xml2|^-lz$|zstd")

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
  target_link_libraries(${target} PRIVATE raddle_fmt fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(raddle_runtime PRIVATE ${RADDLE_ZLIB})

list(FILTER sources INCLUDE REGEX "/codegen/llvm/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-isystem${llvm_headers}")

# The tests' copy of `raddle`, from the same objects, exports what is private too.
add_library(raddle_internal SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:raddle> $<TARGET_OBJECTS:raddle_runtime_objects>)
target_compile_features(raddle_internal PUBLIC cxx_std_20)
target_include_directories(raddle_internal PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(raddle_internal PRIVATE raddle_fmt fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
file(CONFIGURE OUTPUT raddle_internal.map CONTENT "{ local: *4llvm*; };\n")

foreach(target raddle raddle_internal)
  target_link_libraries(${target} PRIVATE ${llvm_archives} ${llvm_system_libraries} ${RADDLE_ZLIB} ${RADDLE_ZSTD})
endforeach()

# The others export only what include/raddle declares.
set(version_script ${PROJECT_SOURCE_DIR}/cmake/version_script)
foreach(target raddle_runtime raddle)
  add_custom_command(TARGET ${target} PRE_LINK COMMAND_EXPAND_LISTS VERBATIM
                     COMMAND sh ${version_script}.sh ${target}.map ${CMAKE_CXX_COMPILER} ${CMAKE_NM}
                             ${PROJECT_SOURCE_DIR}/include $<TARGET_OBJECTS:${target}>
                             $<TARGET_OBJECTS:raddle_runtime_objects>)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${version_script}.sh ${version_script}.awk)
endforeach()

check_linker_flag(CXX -fuse-ld=lld RADDLE_HAS_LLD)
foreach(target raddle_runtime raddle raddle_internal)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map
                      LINKER:--exclude-libs,ALL,--gc-sections,--as-needed,-Bsymbolic-functions,--build-id)
  if(RADDLE_HAS_LLD)
    target_link_options(${target} PUBLIC $<BUILD_INTERFACE:-fuse-ld=lld>)
  endif()
endforeach()
