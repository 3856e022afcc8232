// Writes compact JSON. The text is always valid: strings are escaped, and one that is not
// UTF-8 is refused.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keylake {

class JsonWriter {
 public:
  // Every value inside an object follows a key.
  JsonWriter& key(std::string_view name);

  JsonWriter& string(std::string_view text);
  JsonWriter& integer(int64_t number);
  JsonWriter& boolean(bool truth);
  JsonWriter& null() { return raw("null"); }
  // A value that is already JSON.
  JsonWriter& raw(std::string_view json);

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }

  template <class Strings>
  JsonWriter& strings(const Strings& texts) {
    begin_array();
    for (const auto& text : texts) string(text);
    return end_array();
  }

  template <class Map>
  JsonWriter& string_map(const Map& map) {
    begin_object();
    for (const auto& [name, text] : map) key(name).string(text);
    return end_object();
  }

  // Ends one line of JSON Lines.
  JsonWriter& end_line();

  std::string take() { return std::move(text_); }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);

  std::string text_;
  bool after_value_ = false;
};

}  // namespace keylake
