# Finds the libraries that keylake is built on, and sets keylake_plain_libraries,
# keylake_s3_libraries and keylake_arrow_libraries to their targets.

function(keylake_require found what)
  if(NOT ${found})
    message(FATAL_ERROR "keylake needs ${what}. On Debian or Ubuntu, `make packages` installs it.")
  endif()
endfunction()

foreach(package CURL OpenSSL Threads ZLIB fmt pugixml roaring)
  find_package(${package} QUIET)
  keylake_require(${package}_FOUND "the development files of ${package}")
endforeach()
foreach(header xxhash.h rapidjson/reader.h)
  string(MAKE_C_IDENTIFIER KEYLAKE_${header} folder)
  find_path(${folder} ${header})
  keylake_require(${folder} ${header})
  include_directories(SYSTEM ${${folder}})
endforeach()
set(keylake_plain_libraries Threads::Threads ZLIB::ZLIB fmt::fmt roaring::roaring)
set(keylake_s3_libraries CURL::libcurl OpenSSL::Crypto pugixml::pugixml)

if(KEYLAKE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(KEYLAKE_WHEEL_ARROW)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()

if(KEYLAKE_WHEEL_ARROW)
  include(${CMAKE_CURRENT_LIST_DIR}/wheel_arrow.cmake)
else()
  find_package(Arrow REQUIRED)
  find_package(ArrowCompute REQUIRED)
  find_package(Parquet REQUIRED)
  set(keylake_arrow_libraries
      Arrow::arrow_shared ArrowCompute::arrow_compute_shared Parquet::parquet_shared)
  # Before Arrow 27, its credential chain is in the main library.
  find_package(ArrowS3 QUIET)
  if(ArrowS3_FOUND)
    list(APPEND keylake_s3_libraries ArrowS3::arrow_s3_shared)
  endif()
endif()
