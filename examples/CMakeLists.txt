# A project of its own, which finds an installed keylake: give its prefix as CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.25)
project(upsert LANGUAGES CXX)

find_package(keylake REQUIRED)
add_executable(upsert upsert.cc)
target_link_libraries(upsert PRIVATE keylake::keylake)
