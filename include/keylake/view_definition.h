// What a materialized view stores about itself.
#pragma once

#include <map>
#include <string>

namespace keylake {

struct ViewDefinition {
  std::string query;  // In any language: keylake only keeps it for the caller.
  std::map<std::string, std::string> sources;  // The URI of each table that it reads, by name.

  // What lets the view be refreshed in part: the view's columns that copy columns of one source,
  // the driver. It promises that the view's rows with some values in any of them depend on no other
  // rows of the driver than those with the same values.
  std::string driver{};
  std::map<std::string, std::string> copied_columns{};

  bool operator==(const ViewDefinition&) const = default;
};

}  // namespace keylake
