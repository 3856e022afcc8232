# Every build compiles the targets, which the ordinary tests run. Only libFuzzer's needs Clang.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(keylake_fuzz OBJECT ${sources})
target_include_directories(keylake_fuzz PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(keylake_fuzz PUBLIC keylake ${keylake_plain_libraries})
# The time goes to the library, so to optimize these, or count their branches, only slows the build.
target_compile_options(keylake_fuzz PRIVATE -O0)

if(KEYLAKE_FUZZER)
  target_compile_options(keylake_fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(keylake_fuzzer)
  target_link_libraries(keylake_fuzzer PRIVATE keylake_fuzz)
  target_link_options(keylake_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
