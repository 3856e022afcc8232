# The checkers are a library apart, which can include none of keylake.
file(GLOB sources CONFIGURE_DEPENDS checkers/*.cc history.cc)
add_library(keylake_checkers OBJECT ${sources})
target_include_directories(keylake_checkers PUBLIC .)
target_link_libraries(keylake_checkers PRIVATE ${keylake_arrow_libraries} ${keylake_plain_libraries})

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "history.cc$")
add_executable(keylake_simulator ${sources})
target_include_directories(keylake_simulator PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(keylake_simulator PRIVATE keylake keylake_checkers ${keylake_plain_libraries})

add_test(NAME Simulation.OneSeedGivesOneHistory COMMAND keylake_simulator twice 100)
foreach(first 0 1500)
  add_test(NAME Simulation.SeedsFrom${first} COMMAND keylake_simulator ${first} 1500)
endforeach()
