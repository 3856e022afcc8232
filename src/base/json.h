// Reads JSON. A member that is null counts as absent, and anything malformed, missing or of
// the wrong type throws Corrupt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <simdjson.h>

#include "base/text.h"

namespace keylake {

class Json {
 public:
  explicit Json(simdjson::dom::element element) : element_(element) {}

  std::optional<Json> find(std::string_view name) const;
  Json operator[](std::string_view name) const;

  bool is_null() const { return element_.is_null(); }
  bool is_string() const { return element_.is_string(); }
  std::string string() const;
  int64_t integer() const;
  bool boolean() const;
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;
  // This value as compact JSON.
  std::string text() const;

  // Members that may be absent.
  std::string string_or_empty(std::string_view name) const;
  int64_t integer_or(std::string_view name, int64_t otherwise) const;
  bool boolean_or(std::string_view name, bool otherwise) const;
  std::vector<Json> items(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  // A value that is no string is given as its JSON.
  StringMap string_map(std::string_view name) const;

  std::vector<std::string> strings() const;

 private:
  simdjson::dom::element element_;
};

class JsonParser {
 public:
  // The value lasts until the next call.
  Json parse(std::string_view text);

 private:
  simdjson::dom::parser parser_;
};

}  // namespace keylake
