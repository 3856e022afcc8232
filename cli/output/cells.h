// Values as text, in the forms that keylake's input reads back.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "status.h"

namespace keylake::cli {

// Nothing for a null. Binary is hexadecimal, and nested values are JSON.
std::vector<std::optional<std::string>> plain_cells(const Array& values);

// NaN and the infinities, which JSON lacks, are strings.
std::vector<std::string> json_cells(const Array& values);

std::string json_string(std::string_view text);

}  // namespace keylake::cli
