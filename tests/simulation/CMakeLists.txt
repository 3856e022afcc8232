find_package(nlohmann_json QUIET)
keylake_require(nlohmann_json_FOUND "the development files of nlohmann/json")

# The checkers are a library apart, which can include none of keylake.
file(GLOB sources CONFIGURE_DEPENDS checkers/*.cc history.cc)
add_library(keylake_checkers OBJECT ${sources})
target_include_directories(keylake_checkers PUBLIC .)
target_link_libraries(keylake_checkers PRIVATE ${keylake_arrow_libraries} ${keylake_plain_libraries})

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "history.cc$")
add_executable(keylake_simulator ${sources})
target_include_directories(keylake_simulator PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(keylake_simulator PRIVATE keylake keylake_checkers ${keylake_plain_libraries})

set(KEYLAKE_SEEDS 1500 CACHE STRING "How many seeds each of the two simulation tests runs")
add_test(NAME Simulation.OneSeedGivesOneHistory COMMAND keylake_simulator twice 50)
foreach(first 0 ${KEYLAKE_SEEDS})
  add_test(NAME Simulation.SeedsFrom${first} COMMAND keylake_simulator ${first} ${KEYLAKE_SEEDS})
endforeach()
