# Built only where MPI is installed.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  return()
endif()

add_executable(fluid fluid.cpp)
target_link_libraries(fluid PRIVATE raddle::raddle MPI::MPI_CXX)
foreach(ranks 1 2 4)
  add_test(NAME example_fluid_${ranks} COMMAND ${PROJECT_SOURCE_DIR}/tools/local_ranks.sh ${ranks} $<TARGET_FILE:fluid>)
  set_tests_properties(example_fluid_${ranks} PROPERTIES TIMEOUT 120)
endforeach()
