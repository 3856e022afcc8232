// Lists on the command line are written as one line of CSV.
#pragma once

#include <string>
#include <vector>

namespace keylake::cli {

std::vector<std::string> split_csv_line(const std::string& line);

}  // namespace keylake::cli
