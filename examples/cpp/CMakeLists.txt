# Each example checks its own answer, so each is also a test.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  get_filename_component(example ${source} NAME_WE)
  add_executable(${example} ${source})
  target_link_libraries(${example} PRIVATE raddle::raddle)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()
add_subdirectory(mpi)
