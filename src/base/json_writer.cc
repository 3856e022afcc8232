#include "base/json_writer.h"

#include "base/fail.h"
#include "base/text.h"

namespace keylake {

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  text_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  if (!is_utf8(text)) {
    fail<InvalidArgument>("the text '{}' is not UTF-8", percent_encode(text.substr(0, 60), " "));
  }
  raw("\"");
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool control = static_cast<uint8_t>(text[i]) < 0x20;
    if (!control && text[i] != '"' && text[i] != '\\') continue;
    text_ += text.substr(copied, i - copied);
    text_ += control ? "\\u00" + to_hex(text.substr(i, 1)) : std::string{'\\', text[i]};
    copied = i + 1;
  }
  text_ += text.substr(copied);
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::integer(int64_t number) { return raw(std::to_string(number)); }

JsonWriter& JsonWriter::boolean(bool truth) { return raw(truth ? "true" : "false"); }

JsonWriter& JsonWriter::raw(std::string_view json) {
  if (after_value_) text_ += ',';
  text_ += json;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::end_line() {
  text_ += '\n';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  raw({&bracket, 1});
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  text_ += bracket;
  after_value_ = true;
  return *this;
}

}  // namespace keylake
