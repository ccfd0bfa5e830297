# A user's project, which takes Raddle from RADDLE_SOURCE if that is set, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C CXX)

if(RADDLE_SOURCE)
  add_subdirectory(${RADDLE_SOURCE} raddle)
else()
  find_package(raddle 0.1 REQUIRED)
endif()
add_executable(pi ../../examples/cpp/pi.cpp)
target_link_libraries(pi PRIVATE raddle::raddle)
add_executable(heat ../../examples/c/heat.c)
target_link_libraries(heat PRIVATE raddle::runtime)
